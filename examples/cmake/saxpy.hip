// A whole HIP program with a marked function and a named scope. Record it with `sqtt record --gpu -- ./saxpy`.
#include <hip/hip_runtime.h>
#include <sqtt.h>

__device__ float scale_and_add(float a, float x, float y) { return a * x + y; }

__global__ void saxpy(float a, const float *x, float *y) {
  SQTT_SCOPE("element");
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = scale_and_add(a, x[i], y[i]);
}

int main() {
  constexpr unsigned kCount = 1 << 20, kBlock = 256;
  float *both;
  if (hipMalloc(&both, 2 * kCount * sizeof(float)) != hipSuccess)
    return 1;
  saxpy<<<kCount / kBlock, kBlock>>>(2.0f, both, both + kCount);
  return hipDeviceSynchronize() != hipSuccess;
}
