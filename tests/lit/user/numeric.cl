// Assigned IDs keep clear of the user's numbers, even those that are known only when the kernel runs.

// DEFINE: %{build} = %{clang} %s -o %t
// RUN: %{build} %{on} -O0 && %{listing} markers %t | FileCheck %s
// RUN: %{build} %{on} -O2 && %{listing} markers %t | FileCheck %s
// RUN: %{listing} funcmap %t | FileCheck %s --check-prefix=LOW
// RUN: %{build} %{on} -O2 -DEXTRA='sqtt_marker_point_id(n)' && %{listing} funcmap %t | FileCheck %s --check-prefix=HIGH
// RUN: %{build} %{on} -O2 -DEXTRA='__asm volatile("s_ttracedata")' && %{listing} funcmap %t | FileCheck %s --check-prefix=HIGH
// RUN: not %{build} %{on} -DEXTRA='sqtt_marker_enter_id(0x40000001); sqtt_marker_point_id(0)' 2>&1 | FileCheck %s --check-prefix=RANGE

// RANGE-COUNT-2: numeric.cl:{{.*}} error: sqtt: a marker's number must be from 1 to 2^29 - 1
// CHECK: enter #1, point a, point #3, point b, exit;
// LOW:       P:2:a
// LOW-NEXT:  P:4:b
// HIGH:      P:536870912:a
// HIGH-NEXT: P:536870913:b

#include <sqtt.h>

kernel void run(int n) {
  sqtt_marker_enter_id(1);
  sqtt_marker_point("a");
  sqtt_marker_point_id(3);
  sqtt_marker_point("b");
  sqtt_marker_exit_id(1);
#ifdef EXTRA
  EXTRA;
#endif
}
