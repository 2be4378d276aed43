// A name that is no constant is an error at its line. One that the optimiser makes constant is fine.

// GPUS: gfx1100
// RUN: not %{clang} %{on} -O2 -gline-tables-only %s -o %t 2>&1 | FileCheck %s --implicit-check-not=error:
// RUN: not %{clang} %{on} -O2 %s -o %t 2>&1 | FileCheck %s --check-prefix=NO-LINES

// NO-LINES: error: sqtt: a marker's name must be a constant string (compile with -gline-tables-only to see the line)

#include <sqtt.h>

void loaded(const char **names) {
  // CHECK: not-constant.c:[[#@LINE+1]]:3: error: sqtt: a marker's name must be a constant string{{$}}
  sqtt_marker_enter(names[1]);
  sqtt_marker_exit(names[1]);
}

void exported(const char *name) {
  // CHECK: not-constant.c:[[#@LINE+1]]:3: error: sqtt: {{.*}} as a parameter must be static or inline
  sqtt_marker_point(name);
}

void empty(void) {
  // CHECK: not-constant.c:[[#@LINE+1]]:3: error: sqtt: a marker's name must not be empty
  sqtt_marker_point("");
}

void unrolled(void) {
  static const char *const names[] = {"a", "b"};
#pragma unroll
  for (int i = 0; i < 2; i++)
    sqtt_marker_point(names[i]);
}
