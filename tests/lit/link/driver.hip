// The ways in which clang's driver takes HIP to a code object.

// GPUS: gfx942
// DEFINE: %{check} = %{listing} markers %t | FileCheck %s && %{listing} funcmap %t | FileCheck %s
// DEFINE: %{extract} = llvm-objcopy --dump-section=.hip_fatbin=%t.bundle %t.host %t.copy && clang-offload-bundler --unbundle \
// DEFINE:   --type=o --input=%t.bundle --output=%t --targets=hipv4-amdgcn-amd-amdhsa--%{gpu}

// Through assembly text.
// RUN: %{hip} %{device} %{on} -O2 -S %s -o %t.s && %{link} %t.s -o %t && %{check} --check-prefix=SMALL

// With relocatable device code, with and without the plugin at the link.
// RUN: %{hip} %{on} -O2 -fgpu-rdc -fPIC -c %s -o %t.a.o
// RUN: %{hip} %{on} -O2 -fgpu-rdc -fPIC -c -DOTHER %s -o %t.b.o
// DEFINE: %{hip-link} = clang++ --hip-link -fgpu-rdc --offload-arch=%{gpu} -nogpulib -no-hip-rt -shared %t.a.o %t.b.o -o %t.host
// RUN: %{hip-link} && %{extract} && %{check} --check-prefix=HASHED
// RUN: %{hip-link} -Xoffload-linker --load-pass-plugin=%{plugin} && %{extract} && %{check} --check-prefix=SMALL

// CHECK: run: point first, point second;
// SMALL: P:1:{{first|second}}
// HASHED: P:{{([0-9]{9,10})}}:first

#include <sqtt.h>

__device__ void second();

#if defined(OTHER) || !defined(__CLANG_RDC__)
__device__ void second() { sqtt_marker_point("second"); }
#endif

#ifndef OTHER
extern "C" __global__ void run() {
  sqtt_marker_point("first");
  second();
}
#endif
