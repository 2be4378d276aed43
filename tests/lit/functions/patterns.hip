// Functions are included and excluded by name or file. The threshold still applies, if there is one.

// GPUS: gfx942
// DEFINE: %{marked} = %{hip} %{device} %{on} -O2 -gline-tables-only %s -o %t && %{listing} markers %t | FileCheck %s
// RUN: env SQTT_INCLUDE_FUNCTIONS='load,st*' %{marked} --check-prefix=NAMES
// RUN: env SQTT_INCLUDE_FUNCTIONS='load,st*' SQTT_INSTRUMENT_FUNCTIONS=2 %{marked} --check-prefix=LOAD
// RUN: env SQTT_EXCLUDE_FUNCTIONS='tile::*' SQTT_INSTRUMENT_FUNCTIONS=1 %{marked} --check-prefix=REST
// RUN: env SQTT_INCLUDE_FILES=tile.h %{marked} --check-prefix=LOAD
// RUN: env SQTT_EXCLUDE_FILES='lib/*' SQTT_INSTRUMENT_FUNCTIONS=1 %{marked} --check-prefix=REST
// RUN: env SQTT_INCLUDE_FILES=tile.h not %{hip} %{device} %{on} %s -o %t 2>&1 | FileCheck %s --check-prefix=NO-LINES

// NAMES: run: enter _ZN4tile4loadIfEET_PS1_, exit, enter _Z5storePff, exit;
// LOAD:  run: enter _ZN4tile4loadIfEET_PS1_, exit;
// REST:  run: enter _Z5scalef, exit+enter _Z5storePff, exit;
// NO-LINES: error: sqtt: SQTT_INCLUDE_FILES and SQTT_EXCLUDE_FILES need line tables

#line 1 "src/lib/tile.h"
namespace tile {
template <class T> __device__ T load(T *p) { return p[1] + p[2]; }
}
#line 1 "src/main.hip"
__device__ float scale(float x) { return 3 * x; }
__device__ void store(float *p, float x) { *p = x; }
extern "C" __global__ void run(float *p) { store(p, scale(tile::load(p))); }
