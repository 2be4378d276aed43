// `no_instrument_function` shows only in that a function has no entry hook. Hooks that `sqtt cc` borrows are removed.

// GPUS: gfx942
// DEFINE: %{build} = SQTT_INSTRUMENT_FUNCTIONS=1 %{hip} %{device} %{on} -std=c++17 -gline-tables-only %s -S -o -
// DEFINE: %{check} = FileCheck %s --implicit-check-not='F:{{[0-9]+}}:{{.*(quiet|Quiet)}}'
// RUN: env SQTT_BORROWED_HOOKS=1 %{build} -O2 -finstrument-function-entry-bare | %{check} --implicit-check-not=__cyg
// RUN: env SQTT_BORROWED_HOOKS=1 %{build} -O0 -finstrument-function-entry-bare | %{check} --implicit-check-not=__cyg

// The user's own hooks tell as much, and stay.
// RUN: env %{build} -O2 -finstrument-functions | %{check} --check-prefixes=CHECK,HOOKS
// RUN: env %{build} -O2 -finstrument-function-entry-bare | %{check} --check-prefixes=CHECK,HOOKS

// CHECK-DAG: F:{{[0-9]+}}:_Z4loudi
// CHECK-DAG: F:{{[0-9]+}}:_ZN{{.*}}cl
// HOOKS-DAG: __cyg_profile_func_enter

#define QUIET __attribute__((no_instrument_function))

__device__ int loud(int x) { return x * x + 1; }
QUIET __device__ int quiet(int x) { return loud(x) * x + 2; }
template <int N> [[gnu::no_instrument_function]] __device__ int quiet_template(int x) { return x * x + N; }
struct Quiet {
  QUIET __device__ int operator()(int x) { return x * x + 4; }
};
constexpr auto outside_any_function = [](int x) { return x * x + 5; };

__global__ void run(int *p) { *p = outside_any_function(Quiet()(quiet_template<3>(quiet(*p)))); }
