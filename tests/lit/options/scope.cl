// A function finds out once where its wave runs, and each marker is skipped elsewhere. By default only the CU is tested.

// DEFINE: %{check} = %{clang} %{on} -O2 %s -o %t && %{listing} code %t \
// DEFINE:   | FileCheck %s --allow-unused-prefixes --implicit-check-not=s_getreg
// RUN: %{check} --check-prefixes=CHECK,CU-%{GPU}
// RUN: env SQTT_SCOPE_WAVE=0x105 SQTT_SCOPE_SIMD=6 SQTT_SCOPE_CU=-1 SQTT_SCOPE_WG=9 %{check} --check-prefixes=CHECK,REST,REST-%{GPU}

// CU-GFX942:  s_getreg_b32 [[CU:s[0-9]+]], hwreg(HW_REG_HW_ID, 8, 4)
// CU-GFX1100: s_getreg_b32 [[CU:s[0-9]+]], hwreg(HW_REG_HW_ID1, 10, 4)
// CU-GFX1201: s_getreg_b32 [[CU:s[0-9]+]], hwreg(HW_REG_{{(WAVE_)?}}HW_ID1, 10, 4)
// CU-GFX942:  s_lshr_b32 s{{[0-9]+}}, 3, [[CU]]

// REST-GFX942-DAG:  s_getreg_b32 {{.*}} hwreg(HW_REG_HW_ID, 0, 4)
// REST-GFX942-DAG:  s_getreg_b32 {{.*}} hwreg(HW_REG_HW_ID, 4, 2)
// REST-GFX942-DAG:  s_getreg_b32 {{.*}} hwreg(HW_REG_HW_ID, 16, 4)
// REST-GFX1100-DAG: s_getreg_b32 {{.*}} hwreg(HW_REG_HW_ID1, 0, 5)
// REST-GFX1100-DAG: s_getreg_b32 {{.*}} hwreg(HW_REG_HW_ID1, 8, 2)
// REST-GFX1100-DAG: s_getreg_b32 {{.*}} hwreg(HW_REG_HW_ID2, 16, 5)
// REST-GFX1201-DAG: s_getreg_b32 {{.*}}HW_ID1, 0, 5)
// REST-GFX1201-DAG: s_getreg_b32 {{.*}}HW_ID1, 8, 2)
// REST-GFX1201-DAG: s_getreg_b32 {{.*}}HW_ID2, 16, 5)
// REST-DAG: s_lshr_b32 s{{[0-9]+}}, 0x105,
// REST-DAG: s_lshr_b32 s{{[0-9]+}}, 6,
// REST-DAG: s_lshr_b32 s{{[0-9]+}}, 9,

// CHECK:      s_cmp_eq_u32 [[GATE:s[0-9]+]], 0
// CHECK-NEXT: s_cbranch_scc1
// CHECK:      <point named>
// CHECK:      s_cmp_eq_u32 [[GATE]], 0
// CHECK-NEXT: s_cbranch_scc1
// CHECK:      <point #7>

#include <sqtt.h>

void work(void) {
  sqtt_marker_point("named");
  sqtt_marker_point_id(7);
}
