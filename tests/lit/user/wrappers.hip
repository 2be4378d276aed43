// A name may pass through the user's own functions. Those that open or close a scope for their caller get no markers
// of their own, which would not nest. A noinline function is never inlined for its markers' sake.

// RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 %{hip} %{device} %{on} -O2 %s -o %t
// RUN: %{listing} markers %t | FileCheck %s
// RUN: %{listing} code %t | FileCheck %s --check-prefix=CALL
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 %{hip} %{device} %{on} -O0 %s -o %t
// RUN: %{listing} markers %t | FileCheck %s --check-prefix=O0
// At -O0 the guard's exit stays in its destructor, so its enter must not follow one lane.
// RUN: %{hip} %{device} %{on} -O0 -S -emit-llvm %s -o - | not grep ballot

// CHECK: apart: enter apart, point inside, exit;
// CHECK: run: enter ours, enter theirs, enter _ZL5timedPKcPVi, enter passed, exit, exit, exit, exit;
// CALL-LABEL: run:
// CALL: s_swappc_b64
// O0: run: enter ours, enter theirs, enter _ZL5timedPKcPVi, enter passed, exit, exit, exit;
// O0: _ZN5GuardD2Ev: exit;

#include <sqtt.h>

struct Guard {
  volatile int *p;
  __device__ Guard(const char *name, volatile int *p) : p(p) { *p = 1, sqtt_marker_enter(name); }
  __device__ ~Guard() { *p = 2, sqtt_marker_exit(""); }
};

static __device__ void timed(const char *name, volatile int *p) {
  SQTT_SCOPE(name);
  *p = 3;
}

extern "C" __device__ __noinline void apart(volatile int *p) {
  sqtt_marker_point("inside");
  *p = 4;
}

extern "C" __global__ void run(volatile int *p) {
  SQTT_SCOPE("ours");
  Guard guard("theirs", p);
  timed("passed", p);
  apart(p);
}

__device__ void repeated(volatile int *p) {
  for (int i = 0; i < *p; i++)
    Guard guard("round", p);
}
