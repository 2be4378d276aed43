// Source written against AMD's headers works unchanged. These declarations stand for the three forms that they have had:
// overloads and C functions around undefined calls, and undefined functions that are called directly.

// DEFINE: %{check} = env SQTT_INSTRUMENT_FUNCTIONS=1 %{hip} %{device} %{on} -gline-tables-only %s -o %t
// RUN: %{check} -O0 && %{listing} markers %t | FileCheck %s
// RUN: %{listing} funcmap %t | FileCheck %s --check-prefix=MAP
// RUN: %{check} -O2 && %{listing} markers %t | FileCheck %s
// RUN: %{listing} funcmap %t | FileCheck %s --check-prefix=MAP

// CHECK: run: enter a, exit+enter b, enter #1, point c, word {{s?[0-9]+}}, exit, point d, exit;

#define WRAPPER static __device__ __forceinline__ void
extern "C" {
__device__ void __sqtt_named_marker_enter(const char *);
__device__ void __sqtt_named_marker_exit(const char *);
__device__ void __sqtt_named_marker_data(const char *, unsigned);
__device__ void sqtt_marker_point(const char *);
WRAPPER amd_sqtt_marker_data_string(const char *text, unsigned word) { __sqtt_named_marker_data(text, word); }
}
#define PINNED(word) __builtin_amdgcn_sched_barrier(0), __builtin_amdgcn_s_ttracedata(word), __builtin_amdgcn_sched_barrier(0)
WRAPPER sqtt_marker_enter(const char *text) { __sqtt_named_marker_enter(text); }
WRAPPER sqtt_marker_exit(const char *text) { __sqtt_named_marker_exit(text); }
WRAPPER sqtt_marker_enter(unsigned number) { PINNED(int(number << 2 | 2)); }
WRAPPER sqtt_marker_exit(unsigned) { PINNED(1); }

extern "C" __global__ void run() {
  // MAP: U:2:a@{{.*}}amd-headers.hip:[[#@LINE+1]]
  sqtt_marker_enter("a");
  sqtt_marker_exit("a");
  sqtt_marker_enter("b");
  sqtt_marker_enter(1u);
  amd_sqtt_marker_data_string("c", 9);
  sqtt_marker_exit(1u);
  sqtt_marker_point("d");
  sqtt_marker_exit("b");
}
