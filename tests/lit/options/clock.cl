// On gfx12 each word of ours carries a window of the shader clock. Other GPUs ignore the setting.

// GPUS: gfx1201
// DEFINE: %{build} = env SQTT_SHADER_CLOCK_BITS=12 SQTT_SHADER_CLOCK_SHIFT=2 %{clang} %{on} -O2 %s -o %t
// RUN: %{build} && %{listing} code %t | FileCheck %s
// RUN: %{listing} funcmap %t | FileCheck %s --check-prefix=MAP
// RUN: %{build} -mcpu=gfx1100 && %{listing} funcmap %t | FileCheck %s --check-prefix=IGNORED --implicit-check-not=M:
// RUN: %if llvm-22 %{ %{build} -mcpu=gfx1250 -S -o - | FileCheck %s --check-prefix=GFX1250 %}

// GFX1250: s_get_shader_cycles_u64 s[[[CYCLES:[0-9]+]]:
// GFX1250: s_lshr_b32 m0, s[[CYCLES]], 2
// MAP: M:shader_clock_bits=12;shader_clock_shift=2
// IGNORED: U:1:timed

#include <sqtt.h>

void work(void) {
  // CHECK:      s_getreg_b32 m0, hwreg(HW_REG_SHADER_CYCLES_LO, 2, 12)
  // CHECK-NEXT: s_lshl_b32 m0, m0, 20
  // CHECK-NEXT: s_or_b32 m0, m0, 6
  // CHECK-NEXT: s_nop 3
  // CHECK-NEXT: s_ttracedata <enter timed>
  sqtt_marker_enter("timed");
  // CHECK-NOT: s_getreg
  // CHECK:     s_ttracedata_imm 0x1c <point #7>
  sqtt_marker_point_id(7);
  // CHECK: s_or_b32 m0, m0, 1
  sqtt_marker_exit_id(0);
}
