#!/usr/bin/env bash
# Races the CPU recorder and `sqtt report` against uftrace on five million calls: scripts/bench-cpu.sh SQTT
set -euo pipefail
sqtt=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# The program times its own thread, so what uftrace's second process spends on writing is left out, in its favour.
cat >calls.c <<'C'
#include <stdio.h>
#include <time.h>
#define CALLS 5000000
__attribute__((noinline)) unsigned step(unsigned x) { __asm__ volatile("" : "+r"(x)); return x + 1; }
int main(void) {
  struct timespec start, end;
  unsigned x = 0;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  for (int i = 0; i < CALLS; ++i) x = step(x);
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
  printf("%.2f\n", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / CALLS);
  return x != CALLS;
}
C
clang-22 -O2 calls.c -o plain
clang-22 -O2 -pg calls.c -o profiled
"$sqtt" cc --host --instrument-functions 1 -- clang-22 -O2 calls.c -o marked

median() { for _ in 1 2 3 4 5 6 7; do "$@"; done | sort -n | sed -n 4p; }
ours() { rm -rf ours && "$sqtt" record -o ours -- ./marked 2>/dev/null; }
theirs() { rm -rf theirs && uftrace record --no-libcall --no-event -d theirs ./profiled; }
cpu_seconds() { { TIMEFORMAT='%3U %3S'; time "$@" >/dev/null; } 2>&1 | awk '{ print $1 + $2 }'; }
bytes_a_call() { du -sb "$1" | awk '{ printf "%.1f", $1 / 5e6 }'; }
row() { printf '%-34s %8s %8s\n' "$@"; }

row 'median of 7' sqtt uftrace
row 'ns a call, unmarked' "$(median ./plain)" ''
row 'ns a call, not recording' "$(median ./marked)" ''
row 'ns a call, recording' "$(median ours)" "$(median theirs)"
row 'bytes a call' "$(bytes_a_call ours)" "$(bytes_a_call theirs)"
row 'CPU seconds to report 10M events' "$(median cpu_seconds "$sqtt" report ours)" "$(median cpu_seconds uftrace report -d theirs)"
