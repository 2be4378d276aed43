#!/usr/bin/env bash
# Installs the wheel in a fresh virtual environment, and tests it there: scripts/test-wheel.sh DIST_DIR SQTT_BENCH
set -euo pipefail
trap 'echo "test-wheel.sh: line $LINENO failed" >&2' ERR
wheel=$(realpath "$1"/sqtt-*.whl)
SQTT_BENCH=$(realpath "$2")
project=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export SQTT_BENCH XDG_CACHE_HOME=$scratch/cache

python3 -m venv --without-pip venv
pip --quiet --python venv/bin/python install --no-index "$wheel"

# It needs no other package, and no program on the path.
"$SQTT_BENCH" generate capture --megabytes 1
env -i venv/bin/sqtt explain --json capture >command.json
env -i venv/bin/python -c 'import json, sqtt; assert sqtt.open("capture").explain() == json.load(open("command.json"))'

# The command finds the libraries that the wheel carries.
venv/bin/sqtt cc --host -- clang++-22 -O2 venv/share/doc/sqtt/examples/mandelbrot.cpp -o mandelbrot
venv/bin/sqtt record -o recorded -- ./mandelbrot
[[ $(venv/bin/sqtt report --json recorded | jq '.functions[] | select(.name == "row").calls') == 192 ]]

PYTHONPATH=$(echo "$scratch"/venv/lib/python*/site-packages)
export PYTHONPATH SQTT=$scratch/venv/bin/sqtt
python3 -m mypy.stubtest --concise sqtt._native
pytest --quiet --tb=short -p no:cacheprovider "$project/python/tests"
echo "the wheel works"
