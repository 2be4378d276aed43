// The busiest markers get the smallest IDs, so that they fit an immediate. Ties keep the order of the source.

// GPUS: gfx1100 gfx1201
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 %{clang} %{on} -O2 %s -o %t
// RUN: %{listing} funcmap %t | FileCheck %s --check-prefix=MAP
// RUN: %{listing} code %t | FileCheck %s

// MAP:      P:1:thrice
// MAP-NEXT: F:2:twice
// MAP-NEXT: F:3:f00
// MAP-NEXT: F:4:f01
// MAP:      F:66:f77

// CHECK:      s_ttracedata_imm 0xff <exit+enter f74>
// CHECK:      s_and_b32 m0, s{{[0-9]+}}, 0x103
// CHECK-NEXT: s_cbranch_scc0
// CHECK-NEXT: s_nop 2
// CHECK-NEXT: s_ttracedata <exit+enter f75>
// CHECK:      s_ttracedata_imm 0xb <exit+enter twice>
// CHECK:      s_ttracedata_imm 0x1 <exit>

#include <sqtt.h>

#define EIGHT(do, n) do(n##0) do(n##1) do(n##2) do(n##3) do(n##4) do(n##5) do(n##6) do(n##7)
#define ALL(do) EIGHT(do, f0) EIGHT(do, f1) EIGHT(do, f2) EIGHT(do, f3) EIGHT(do, f4) EIGHT(do, f5) EIGHT(do, f6) EIGHT(do, f7)
#define DEFINE(name) static void name(volatile int *p) { *p = 1; }
#define CALL(name) name(p);

ALL(DEFINE)
DEFINE(twice)

__attribute__((amdgpu_kernel)) void run(volatile int *p) {
  ALL(CALL)
  twice(p);
  twice(p);
  sqtt_marker_point("thrice");
  sqtt_marker_point("thrice");
  sqtt_marker_point("thrice");
}
