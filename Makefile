# demo, test and dist first install what is missing on Debian 12. Nothing here needs a GPU or ROCm.
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
RELEASE := $(TARGET)/release
DEMO := $(TARGET)/demo
SQTT := $(RELEASE)/sqtt

export PATH := $(TARGET)/venv/bin:$(PATH)

.PHONY: build demo schemas test setup-test lint cargo-test fuzz-build test-dist dist bench
.NOTPARALLEL:

# The libraries stay beside the command; embedding them would build them twice.
build:
	scripts/setup.sh build
	cargo build --release --locked --workspace --no-default-features --features sqtt-instrument-pass/llvm22

demo: build
	rm -rf "$(DEMO)" && mkdir -p "$(DEMO)"
	"$(SQTT)" cc --host --instrument-functions 10 --include-files '*mandelbrot.cpp' -- \
	  clang++-22 -O2 examples/mandelbrot.cpp -o "$(DEMO)/mandelbrot"
	"$(SQTT)" record -o "$(DEMO)/capture" -- "$(DEMO)/mandelbrot"
	"$(SQTT)" report "$(DEMO)/capture"
	"$(SQTT)" timeline "$(DEMO)/capture" -o "$(DEMO)/mandelbrot.pftrace"
	"$(SQTT)" cc --explain --instrument-functions 10 -- \
	  clang++-22 -O2 -x hip --offload-arch=gfx942 --offload-device-only -nogpuinc -nogpulib \
	  examples/mandelbrot.cpp -o "$(DEMO)/mandelbrot.hsaco"
	"$(SQTT)" funcmap "$(DEMO)/mandelbrot.hsaco"
	clang++-22 -O3 -g -x hip --offload-arch=gfx942 --offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib \
	  examples/gemm.hip -o "$(DEMO)/gemm.hsaco"
	"$(RELEASE)/sqtt-bench" simulate "$(DEMO)/gemm.hsaco" "$(DEMO)/synthetic"
	"$(SQTT)" explain "$(DEMO)/synthetic"
	"$(SQTT)" html "$(DEMO)/synthetic" -o "$(DEMO)/synthetic.html"
	@echo "That GEMM's capture is synthetic: a model timed it, and no GPU. Open $(DEMO)/synthetic.html, or go on with docs/tutorial.md."

# After a change to a type that --json prints.
schemas:
	cargo build --locked --workspace --bin sqtt
	for file in docs/schemas/*.json; do "$(TARGET)/debug/sqtt" schema "$$(basename "$$file" .json)" > "$$file"; done

test: lint cargo-test fuzz-build test-dist

setup-test:
	scripts/setup.sh test

lint: setup-test
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	shellcheck .ci/run fuzz/run $$(git ls-files '*.sh')
	scripts/lint-c.sh
	ruff check .
	ruff format --check .
	mypy --strict --cache-dir "$(TARGET)/mypy" tests/lit/tools tests/lit/lit.cfg.py
	mypy --strict --cache-dir "$(TARGET)/mypy" --ignore-missing-imports crates/sqtt/tests/cli/exports scripts/sweep.py
	mypy --strict --cache-dir "$(TARGET)/mypy" --ignore-missing-imports python/sqtt examples/*.py packaging/*.py
	npm run --silent --prefix crates/trace-export/web lint

# This includes lit on LLVM 22 and 19.
cargo-test: setup-test
	cargo test --locked --workspace --no-fail-fast

# Running them takes a nightly Rust and forty minutes: see fuzz/run.
fuzz-build: setup-test
	cargo clippy --locked --manifest-path fuzz/Cargo.toml --target-dir "$(TARGET)" --all-targets -- -D warnings
	cargo build --locked --manifest-path fuzz/Cargo.toml --target-dir "$(TARGET)"

# The debug build is enough to test the packing.
test-dist: setup-test
	cargo build --locked --workspace
	rm -rf "$(TARGET)/test-dist"
	DPKG_DEB_COMPRESSOR_TYPE=none scripts/dist.sh "$(TARGET)/debug" "$(TARGET)/test-dist"
	scripts/test-dist.sh "$(TARGET)/test-dist"
	scripts/test-wheel.sh "$(TARGET)/test-dist" "$(TARGET)/debug/sqtt-bench"

dist:
	scripts/release.sh "$(TARGET)/dist"

# AMD=librocprof-trace-decoder.so races that library too, and CORPUS=FOLDER adds real captures. All sizes take hours;
# BENCH passes options such as `--megabytes 10 100` (see `sqtt-bench run --help`).
CORPUS ?= $(wildcard ../shared/corpus)
bench: build
	scripts/setup.sh bench
	"$(RELEASE)/sqtt-bench" run $(if $(AMD),--amd "$(AMD)") $(if $(CORPUS),--corpus "$(CORPUS)") $(BENCH)
	$(if $(AMD),"$(RELEASE)/sqtt-bench" agree --amd "$(AMD)")
	scripts/bench-cpu.sh "$(SQTT)"
	scripts/bench-plugin.sh "$(RELEASE)/libsqtt.so"
