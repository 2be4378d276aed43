; The words and instructions are AMD's: an immediate where it fits and exists, else M0 and a pause.

; RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 SQTT_SCOPE_CU=-1 %{opt} -passes=sqtt %s -o %t.bc
; RUN: %{link} %t.bc -o %t
; RUN: %{listing} code %t | FileCheck %s --check-prefixes=CHECK,%{GPU} --allow-unused-prefixes --implicit-check-not=s_getreg

; CHECK-LABEL: square:
; GFX942:      s_mov_b32 m0, 6
; GFX942-NEXT: s_nop 0
; GFX942-NEXT: s_ttracedata <enter square>
; GFX1100:     s_ttracedata_imm 0x6 <enter square>
; GFX1201:     s_ttracedata_imm 0x6 <enter square>
; CHECK:       v_mul_f32
; GFX942:      s_mov_b32 m0, 1
; GFX942-NEXT: s_nop 0
; GFX942-NEXT: s_ttracedata <exit>
; GFX1100:     s_ttracedata_imm 0x1 <exit>
; GFX1201:     s_ttracedata_imm 0x1 <exit>
; CHECK:       s_setpc_b64
define float @square(float %x) {
  %y = fmul float %x, %x
  ret float %y
}
