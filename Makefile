# demo, test and dist first install what is missing on Debian 12. Nothing here needs a GPU or ROCm.
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
RELEASE := $(TARGET)/release
DEMO := $(TARGET)/demo
SQTT := $(RELEASE)/sqtt

export PATH := $(TARGET)/venv/bin:$(PATH)

.PHONY: build demo test setup-test lint cargo-test lit dist
.NOTPARALLEL:

# The libraries stay beside the command; embedding them would build them twice.
build:
	scripts/setup.sh build
	cargo build --release --locked --workspace --no-default-features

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

test: lint cargo-test lit

setup-test:
	scripts/setup.sh test

lint: setup-test
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	shellcheck .ci/run fuzz/run $$(git ls-files '*.sh')
	ruff check .
	ruff format --check .
	npm run --silent --prefix crates/trace-export/web lint

cargo-test: setup-test
	cargo test --locked --workspace --no-fail-fast

lit: setup-test

dist: build
	scripts/dist.sh "$(RELEASE)" "$(TARGET)/dist"
