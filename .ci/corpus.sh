#!/usr/bin/env bash
# Checks the hardware captures in a folder, which lie there without their code objects, in two ways.
# Those with a stats_*.csv are stitched against its listing, and must give the figures that rocprofv3 wrote into it.
# All must give the verdict and counts in corpus.tsv. That is our own earlier output, so it catches only changes.
set -euo pipefail
corpus=$(realpath "$1")
cd "$(dirname "$0")/.."
cargo build --quiet --locked --workspace
"${CARGO_TARGET_DIR:-target}/debug/sqtt-bench" stitch "$corpus"

decode() {
  while read -r name _; do
    # The status is 1 for every verdict but ok. A crash leaves no JSON, and so no row.
    { "${CARGO_TARGET_DIR:-target}/debug/sqtt" check --json "$corpus/$name" || true; } |
      jq --raw-output --arg name "$name" '[$name, .verdict, .waves, .instructions] | @tsv'
  done <.ci/corpus.tsv
}
decode | diff --unified .ci/corpus.tsv -
echo "corpus: $(wc -l <.ci/corpus.tsv) captures decode as before"
