// Markers go behind the stack slots, or the kernel would need a stack of dynamic size.

// RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 SQTT_TRACE_ADDRESSES=memory %{clang} %{on} -O0 %s -o %t
// RUN: llvm-readelf --notes %t | FileCheck %s
// RUN: %{listing} markers %t | FileCheck %s --check-prefix=MARKED

// CHECK: .uses_dynamic_stack: false
// MARKED: twice: enter twice, exit;

int twice(int x) { return 2 * x; }
kernel void run(global int *p) { *p = twice(*p); }
