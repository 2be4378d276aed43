// A malformed option, or a GPU that markers cannot go on, is an error.

// GPUS: gfx1201
// DEFINE: %{fails} = not %{clang} %{on} -gline-tables-only -c %s -o %t
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=many %{fails} 2>&1 | FileCheck %s --check-prefix=MALFORMED --implicit-check-not=error:
// RUN: env SQTT_SHADER_CLOCK_BITS=8 %{fails} 2>&1 | FileCheck %s --check-prefix=PAYLOAD
// RUN: env SQTT_SHADER_CLOCK_BITS=29 SQTT_SHADER_CLOCK_SHIFT=0 %{fails} -DNO_DATA 2>&1 | FileCheck %s --check-prefix=FULL
// RUN: %{fails} -mcpu=gfx803 2>&1 | FileCheck %s --check-prefix=OLD
// RUN: not clang --target=amdgcn-amd-amdhsa -nogpulib %{header} %{on} -c %s -o %t 2>&1 | FileCheck %s --check-prefix=UNNAMED
// With nothing to mark, any GPU will do.
// RUN: %{clang} -fpass-plugin=%{plugin} -mcpu=gfx803 -c %s -o %t

// MALFORMED: error: sqtt: SQTT_INSTRUMENT_FUNCTIONS=many is not valid: expected auto|N|cost:N
// FULL: error: sqtt: there are more markers than IDs: lower SQTT_SHADER_CLOCK_BITS
// UNNAMED: error: sqtt: markers need to know the GPU

#include <sqtt.h>

kernel void run(void) {
  // OLD: errors.cl:[[#@LINE+1]]:3: error: sqtt: markers are not supported on gfx803
  sqtt_marker_point("one");
  sqtt_marker_point("two");
#ifndef NO_DATA
  // PAYLOAD: errors.cl:[[#@LINE+1]]:3: error: sqtt: data markers and address traces need SQTT_SHADER_CLOCK_BITS=0
  sqtt_marker_data("three", 3);
#endif
}
