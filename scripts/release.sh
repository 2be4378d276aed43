#!/usr/bin/env bash
# Builds the packages for users, for glibc 2.28 if micromamba is there to fetch what that takes: scripts/release.sh OUTPUT_DIR
set -euo pipefail
cd "$(dirname "$0")/.."
output=$(realpath --canonicalize-missing "$1")

if [[ ! -v SQTT_PLATFORM ]]; then
  scripts/setup.sh dist
  ! command -v micromamba >/dev/null || exec scripts/portable.sh scripts/release.sh "$output"
  echo "micromamba is not on PATH, so these packages will need this machine's glibc rather than 2.28" >&2
fi
cargo build --release --locked --workspace --no-default-features --features sqtt-instrument-pass/llvm22 \
  --exclude sqtt-bench
scripts/dist.sh "${CARGO_TARGET_DIR:-target}/release" "$output"
