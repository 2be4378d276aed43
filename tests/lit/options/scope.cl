// A function finds out once where its wave runs, and each marker is skipped elsewhere. By default only the CU is tested.

// DEFINE: %{check} = %{clang} %{on} -O2 %s -o %t && %{listing} code %t \
// DEFINE:   | FileCheck %s --allow-unused-prefixes --implicit-check-not=s_getreg
// RUN: %{check} --check-prefixes=CU-%{GPU}
// RUN: env SQTT_SCOPE_WAVE=0x10d SQTT_SCOPE_SIMD=0xe SQTT_SCOPE_CU=-1 SQTT_SCOPE_WG=9 %{check} --check-prefixes=REST-%{GPU}

// CU-GFX942:  s_getreg_b32 [[CU:s[0-9]+]], hwreg(HW_REG_HW_ID, 8, 4)
// CU-GFX1100: s_getreg_b32 [[CU:s[0-9]+]], hwreg(HW_REG_HW_ID1, 10, 4)
// CU-GFX1201: s_getreg_b32 [[CU:s[0-9]+]], hwreg(HW_REG_{{(WAVE_)?}}HW_ID1, 10, 4)

// REST-GFX942-DAG:  s_getreg_b32 {{.*}} hwreg(HW_REG_HW_ID, 0, 4)
// REST-GFX942-DAG:  s_getreg_b32 {{.*}} hwreg(HW_REG_HW_ID, 4, 2)
// REST-GFX942-DAG:  s_getreg_b32 {{.*}} hwreg(HW_REG_HW_ID, 16, 4)
// REST-GFX1100-DAG: s_getreg_b32 {{.*}} hwreg(HW_REG_HW_ID1, 0, 5)
// REST-GFX1100-DAG: s_getreg_b32 {{.*}} hwreg(HW_REG_HW_ID1, 8, 2)
// REST-GFX1100-DAG: s_getreg_b32 {{.*}} hwreg(HW_REG_HW_ID2, 16, 5)
// REST-GFX1201-DAG: s_getreg_b32 {{.*}}HW_ID1, 0, 5)
// REST-GFX1201-DAG: s_getreg_b32 {{.*}}HW_ID1, 8, 2)
// REST-GFX1201-DAG: s_getreg_b32 {{.*}}HW_ID2, 16, 5)

// On gfx9 the test costs no instruction: it takes the place of the move to M0, and of the pause after it.
// CU-GFX942:      s_and_b32 m0, [[GATE:s[0-9]+]], 6
// CU-GFX942-NEXT: s_cbranch_scc0
// CU-GFX942-NEXT: s_ttracedata <enter named>
// CU-GFX1100:      s_cmp_eq_u32 [[GATE:s[0-9]+]], 0
// CU-GFX1100-NEXT: s_cbranch_scc1
// CU-GFX1100-NEXT: s_ttracedata_imm 0x6 <enter named>

// The simulator gives one number for every field. Only 3 is in all three masks, and only 0 and 1 are in the default.
// RUN: %{python} %{tools}/admitted.py %t work | FileCheck %s --check-prefix=THREE
// RUN: %{clang} %{on} -O2 %s -o %t && %{python} %{tools}/admitted.py %t work | FileCheck %s --check-prefix=DEFAULT
// THREE: {{^}}3: enter named, point #7, point #0, exit{{$}}
// THREE-NEXT: end
// DEFAULT: {{^}}0: enter named, point #7, point #0, exit{{$}}
// DEFAULT-NEXT: 1: enter named, point #7, point #0, exit{{$}}
// DEFAULT-NEXT: end

#include <sqtt.h>

void work(void) {
  sqtt_marker_enter("named");
  sqtt_marker_point_id(7);
  __builtin_amdgcn_s_ttracedata(0);
  sqtt_marker_exit("named");
}
