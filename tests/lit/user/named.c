// Scopes, points and data, from one source as C, C++, OpenCL C and HIP, optimised or not.

// DEFINE: %{check} = %s -o %t && %{listing} markers %t | FileCheck %s && %{listing} funcmap %t | FileCheck %s --check-prefix=MAP
// RUN: %{clang} %{on} -Wall -Wextra -pedantic -O2 -x c -std=c99 %{check}
// RUN: %{clang} %{on} -Wall -Wextra -O0 -x c++ %{check}
// RUN: %{clang} %{on} -Wall -Wextra -O0 -x cl %{check}
// RUN: %{hip} %{device} %{on} -Wall -Wextra -O2 %{check}

// An exit right before an enter is one word. A name has one ID for each kind of marker.
// CHECK: enter load, exit+enter store, point load, point lane, word s{{[0-9]+}}, point fixed, word 0x3e8, exit, enter load, exit;
// MAP:      U:1:load
// MAP-NEXT: U:2:store
// MAP-NEXT: P:3:load
// MAP-NEXT: P:4:lane
// MAP-NEXT: R:4:extra_payload_count=1
// MAP-NEXT: P:5:fixed
// MAP-NEXT: R:5:extra_payload_count=1

#include <sqtt.h>

#if defined(__HIP__)
__global__ void run(volatile int *p)
#elif defined(__OPENCL_C_VERSION__)
kernel void run(volatile global int *p)
#else
__attribute__((amdgpu_kernel)) void run(volatile int *p)
#endif
{
  sqtt_marker_enter("load");
  *p = 1;
  sqtt_marker_exit("load");
  sqtt_marker_enter("store");
  sqtt_marker_point("load");
  sqtt_marker_data("lane", __builtin_amdgcn_workitem_id_x());
  sqtt_marker_data("fixed", 1000);
  sqtt_marker_exit("store");
  *p = 2;
  sqtt_marker_enter("load");
  sqtt_marker_exit("load");
}
