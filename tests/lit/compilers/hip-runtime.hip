// A HIP program with the real headers and device libraries, host side included. They are Debian's, and old, so this
// shows only that it compiles.

// DEFINE: %{libs} = /usr/lib/x86_64-linux-gnu/amdgcn/bitcode
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=10 SQTT_INSTRUMENT_BARRIERS=1 clang++ -x hip --offload-arch=%{gpu} %{header} %{on} \
// RUN:   -O2 -gline-tables-only -w -D__AMDGCN_WAVEFRONT_SIZE=64 -mwavefrontsize64 -mcode-object-version=5 \
// RUN:   --rocm-path=/usr --rocm-device-lib-path=%{libs} --hip-device-lib=hip.bc --hip-device-lib=ocml.bc --hip-device-lib=ockl.bc \
// RUN:   --hip-device-lib=oclc_abi_version_500.bc --hip-device-lib=oclc_isa_version_90a.bc \
// RUN:   --hip-device-lib=oclc_daz_opt_off.bc --hip-device-lib=oclc_finite_only_off.bc \
// RUN:   --hip-device-lib=oclc_unsafe_math_off.bc --hip-device-lib=oclc_correctly_rounded_sqrt_on.bc \
// RUN:   --hip-device-lib=oclc_wavefrontsize64_on.bc -c %s -o %t.o
// RUN: llvm-objcopy --dump-section=.hip_fatbin=%t.bundle %t.o %t.copy
// RUN: clang-offload-bundler --unbundle --type=o --input=%t.bundle --output=%t --targets=hipv4-amdgcn-amd-amdhsa--%{gpu}
// RUN: %{listing} markers %t | FileCheck %s
// RUN: llvm-nm %t.o | not grep sqtt

// Thread indices and the fences of a barrier get no markers.
// CHECK: _Z6smoothPf: enter stage, point barrier, exit+enter _Z4blurPKfi, exit;

#include <hip/hip_runtime.h>
#include <sqtt.h>

__device__ float blur(const float *tile, int i) { return expf(tile[i] + tile[i + 1]) * tile[i + 2] + tile[i + 3]; }

__global__ void smooth(float *p) {
  __shared__ float tile[260];
  {
    SQTT_SCOPE("stage");
    tile[threadIdx.x] = p[blockIdx.x * blockDim.x + threadIdx.x];
    __syncthreads();
  }
  p[threadIdx.x] = blur(tile, threadIdx.x);
}

void launch(float *p) {
  SQTT_SCOPE("launch");
  smooth<<<1, 256>>>(p);
}
