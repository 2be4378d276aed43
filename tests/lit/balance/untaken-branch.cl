// The backend likes to run a short block with no lanes active rather than branch around it. A marker would fire there.

// RUN: env SQTT_SCOPE_CU=-1 SQTT_MEM_BARRIER=none %{clang} %{on} -O2 %s -o %t
// RUN: %{listing} code %t | FileCheck %s

// CHECK-LABEL: {{^}}run:
// CHECK: s_cbranch_execz
// CHECK: <point rare>
// CHECK: s_cbranch_execz
// CHECK: <point #5>

#include <sqtt.h>

kernel void run(global int *p) {
  int lane = __builtin_amdgcn_workitem_id_x();
  if (lane == 77)
    sqtt_marker_point("rare");
  p[lane] = 0;
  if (lane == 99)
    sqtt_marker_point_id(5);
  p[lane + 1] = 0;
}
