// The exit of an early return is written ahead of its branch. As blocks of their own, such exits would take the backend
// time and memory that grow as their square.

// GPUS: gfx942
// RUN: %{clang} -O2 -S -emit-llvm %s -o - | grep -c '^  br ' > %t.plain
// RUN: %{clang} %{on} -O2 -S -emit-llvm %s -o - | grep -c '^  br ' | diff %t.plain -

#include <sqtt.h>

#define TIMES4(x) x x x x
#define STEP \
  sqtt_marker_enter("step"); \
  if (*p > limit) { \
    sqtt_marker_exit("step"); \
    return; \
  } \
  *p = 1; \
  sqtt_marker_exit("step");

void steps(volatile int *p, int limit) { TIMES4(TIMES4(STEP)) }
