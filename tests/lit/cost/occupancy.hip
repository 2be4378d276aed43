// Markers keep the scheduler from using each value as it arrives, so more are live at once and the kernel has fewer waves.

// GPUS: gfx942
// DEFINE: %{build} = %{hip} %{device} %{on} -O2 %s -o %t
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=5 %{build} 2>&1 | FileCheck %s
// CHECK: warning: sqtt: in run, markers lower occupancy from {{[0-9]}} waves to {{[0-9]}}: {{.*}} --exclude-functions '{{.*}}fetch

// RUN: env SQTT_INSTRUMENT_FUNCTIONS=auto SQTT_EXPLAIN=1 %{build} 2>&1 | FileCheck %s --check-prefix=AUTO
// AUTO: run: {{.*}} waves per SIMD (+0)
// AUTO: pruned fetch({{.*}}: its markers would cost too many cycles or registers

constexpr int COUNT = 100;

__device__ __attribute__((always_inline)) inline void fetch(float *values, const float *__restrict in) {
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    values[i] = in[i * 64 + LANE];
}

extern "C" __global__ void run(float *__restrict out, const float *__restrict in) {
  float values[COUNT], result = 1;
  fetch(values, in);
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    result = result * result + values[i];
  out[LANE] = result;
}
