// When every function is pruned, the code and the kernel's descriptor are the same as without the plugin.

// DEFINE: %{level} =
// DEFINE: %{same} = %{hip} %{device} %{level} %s -o %t.plain \
// DEFINE:   && env SQTT_INSTRUMENT_FUNCTIONS=150 %{hip} %{device} %{on} %{level} %s -o %t.pruned \
// DEFINE:   && %{listing} code %t.plain > %t.a && llvm-readelf --notes %t.plain >> %t.a \
// DEFINE:   && %{listing} code %t.pruned > %t.b && llvm-readelf --notes %t.pruned >> %t.b && diff %t.a %t.b
// REDEFINE: %{level} = -O1
// RUN: %{same}
// REDEFINE: %{level} = -O3
// RUN: %{same}
// REDEFINE: %{level} = -O0
// RUN: %{same}

// So too for functions that are large until they are optimised, and for one that the optimiser makes a loop of.
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=60 %{clang} %{on} -O2 %{inputs}/shrinks.c -o %t.pruned
// RUN: %{clang} -O2 %{inputs}/shrinks.c -o %t.plain
// RUN: %{listing} code %t.plain > %t.a && %{listing} code %t.pruned | diff %t.a -

// Markers that are kept ask for no hidden arguments, and loads that were scalar stay so.
// RUN: env SQTT_INCLUDE_FUNCTIONS=sum %{hip} %{device} %{on} -O2 %s -o %t
// RUN: llvm-readelf --notes %t | FileCheck %s --check-prefix=ARGUMENTS --implicit-check-not=hidden_
// RUN: %{listing} code %t | FileCheck %s
// ARGUMENTS: .kernarg_segment_size: 20
// CHECK: <enter _Z3sumPKfi>
// CHECK-NOT: global_load
// CHECK: s_load_
// CHECK: <exit>

__device__ float clamp(float x) { return x < 0 ? 0 : x > 9 ? 9 : x; }

__device__ float soften(float x) {
  if (x > 1)
    return clamp(x * x);
  return x;
}

__device__ float sum(const float *p, int n) {
  float total = 0;
  for (int i = 0; i < n; i++)
    total += soften(p[i]);
  return total;
}

__device__ float horner(float x) {
  float y = 0;
  for (int i = 0; i < 4; i++)
    y = y * x + i;
  return y;
}

__device__ __noinline float apart(float x) { return x / (x + 1); }

extern "C" __global__ void run(float *__restrict out, const float *__restrict in, int n) {
  float x = sum(in, n) + LANE;
  out[LANE] = (x > 2 ? horner(x) : soften(-x)) + apart(x) * apart(x);
}
