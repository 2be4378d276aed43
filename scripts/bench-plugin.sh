#!/usr/bin/env bash
# Measures the plugin's share of a compilation, and how its time grows: scripts/bench-plugin.sh LIBSQTT.SO
# All times are CPU time. The plugin's own come from LLVM's timers, so both sides of such a ratio come from one run.
set -euo pipefail
plugin=$(realpath "$1")
include=$(realpath "$(dirname "$0")/../crates/marker-runtime/include")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
gpu=(--target=amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -O2 -gline-tables-only -I "$include")

# Each function has a loop and a named scope, and calls the one before it. Each kernel calls a chain of four.
generate() {
  echo '#include <sqtt.h>'
  for ((i = 0; i < $1; i++)); do
    if ((i % 4)); then start="f$((i - 1))(p, n)"; else start=0; fi
    echo "static float f$i(global float *p, int n) { sqtt_marker_enter(\"s$i\"); float sum = $start;"
    echo "  for (int j = 0; j < n; j++) sum += p[j] * $i; sqtt_marker_exit(\"s$i\"); return sum; }"
    if ((i % 4 == 3)); then echo "kernel void k$i(global float *p, int n) { *p = f$i(p, n); }"; fi
  done
}

# Rows of a timer report are user, system, their sum and wall time, each with a percentage. System may be missing.
plugin_seconds() {
  grep SqttPass | sed -E 's/\([ 0-9.]+%\)//g; s/[^ 0-9.].*//' | awk '{ own += $(NF - 1) } END { printf "%.4f", own }'
}

generate 200 >small.cl
TIMEFORMAT='%U %S'
for threshold in 0 1000000; do
  { time SQTT_INSTRUMENT_FUNCTIONS=$threshold clang-22 "${gpu[@]}" -fpass-plugin="$plugin" -ftime-report -c small.cl 2>report; } 2>total
  awk -v own="$(plugin_seconds <report)" -v threshold=$threshold \
    '{ printf "threshold %d, nothing selected: %.4f s of %.2f s, %.2f%%\n", threshold, own, $1 + $2, 100 * own / ($1 + $2) }' total
done

# The trial compilations show only in the time of the whole compiler.
seconds() { { time env "$@" 2>/dev/null; } 2>&1 | awk '{ print $1 + $2 }'; }
inputs=$include/../../../tests/lit/Inputs
gemm=(clang-22 -x hip -std=c++17 -O3 -gline-tables-only --offload-arch=gfx942 --offload-device-only -nogpulib -nogpuinc
  -include "$inputs/hip.h" -c "$inputs/gemm.hip" -o gemm.o)
printf '#include <regex>\nbool matches(const char *text) { return std::regex_match(text, std::regex("a+")); }' >regex.cpp
regex=(clang++-22 -O2 -gline-tables-only -c regex.cpp)
echo "GEMM, plain: $(seconds "${gemm[@]}") s"
for setting in 20 auto; do
  echo "GEMM, $setting: $(seconds SQTT_INSTRUMENT_FUNCTIONS=$setting "${gemm[@]}" -fpass-plugin="$plugin") s"
done
echo "GEMM, 20 without warnings: $(seconds SQTT_INSTRUMENT_FUNCTIONS=20 SQTT_NO_COST_WARNINGS=1 "${gemm[@]}" -fpass-plugin="$plugin") s"
echo "std::regex on the CPU, plain: $(seconds "${regex[@]}") s"
echo "std::regex on the CPU, 200: $(seconds SQTT_HOST=1 SQTT_INSTRUMENT_FUNCTIONS=200 "${regex[@]}" -fpass-plugin="$plugin") s"

for count in 2000 20000; do
  generate $count >large.cl
  clang-22 "${gpu[@]}" -DSQTT_ENABLED=1 -Xclang -disable-llvm-passes -emit-llvm -c large.cl
  own=$(SQTT_INSTRUMENT_FUNCTIONS=5 opt-22 -load-pass-plugin="$plugin" -time-passes -disable-output -disable-verify \
    -passes='function(sroa),sqtt-early,cgscc(inline),sqtt-late' large.bc 2>&1 | plugin_seconds)
  echo "$count functions, all marked: $own s"
done
