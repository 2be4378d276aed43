#!/usr/bin/env bash
# Decodes the hardware captures in a folder, which lie there without their code objects, and compares each verdict
# and its counts with corpus.tsv. The table is this decoder's own earlier output, so it catches changes, not old faults.
set -euo pipefail
corpus=$(realpath "$1")
cd "$(dirname "$0")/.."
cargo build --quiet --locked --package sqtt

decode() {
  while read -r name _; do
    # The status is 1 for every verdict but ok. A crash leaves no JSON, and so no row.
    { "${CARGO_TARGET_DIR:-target}/debug/sqtt" check --json "$corpus/$name" || true; } |
      jq --raw-output --arg name "$name" '[$name, .verdict, .waves, .instructions] | @tsv'
  done <.ci/corpus.tsv
}
decode | diff --unified .ci/corpus.tsv -
echo "corpus: $(wc -l <.ci/corpus.tsv) captures decode as before"
