// Compiled twice, as UNIT=a and UNIT=b. Both have a function and a scope of their own, and a point that they share.
#include <sqtt.h>

#define JOIN_(left, right) left##right
#define JOIN(left, right) JOIN_(left, right)
#define TEXT_(name) #name
#define TEXT(name) TEXT_(name)

#ifdef __HIP__
#define FUNCTION extern "C" __device__
#define KERNEL extern "C" __global__
#else
#define FUNCTION __attribute__((visibility("protected")))
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected")))
#endif

FUNCTION void a_work(volatile int *p);
FUNCTION void b_work(volatile int *p);

FUNCTION void JOIN(UNIT, _work)(volatile int *p) {
  sqtt_marker_enter(TEXT(UNIT) "_scope");
  *p = 1;
  sqtt_marker_point("shared");
  sqtt_marker_exit("");
}

KERNEL void JOIN(UNIT, _kernel)(volatile int *p) {
  sqtt_marker_point_id(NUMBER);
  a_work(p);
  b_work(p);
}
