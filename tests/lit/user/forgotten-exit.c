// A scope that no caller closes is reported. On a CPU its callers keep their markers; a true wrapper still has none.

// GPUS: gfx942
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 SQTT_EXPLAIN=1 SQTT_HOST=1 clang %{header} %{on} -DSQTT_HOST=1 -Werror \
// RUN:   -gline-tables-only -c %s -o %t 2>&1 | FileCheck %s --check-prefixes=CHECK,CPU --implicit-check-not=warning
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 %{clang} %{on} -gline-tables-only -c %s -o %t 2>&1 | FileCheck %s --implicit-check-not=warning

#include <sqtt.h>

// CHECK: forgotten-exit.c:[[#@LINE+1]]: warning: sqtt: forgets opens or closes a scope, and no caller has the other end
static void forgets(volatile int *p) { sqtt_marker_enter("open"), *p = 1; }
static void begins(volatile int *p) { sqtt_marker_enter("closed"), *p = 2; }
static void ends(volatile int *p) { begins(p), sqtt_marker_exit("closed"); }

// CPU-DAG: marked forgets
// CPU-DAG: marked main
// CPU-DAG: pruned begins {{.*}}: it opens or closes a scope for its caller
#ifdef __AMDGCN__
__attribute__((amdgpu_kernel)) void run(volatile int *p) { forgets(p), ends(p); }
#else
int main(void) {
  int x;
  forgets(&x), ends(&x);
}
#endif
