; AMD's flags set what the variables do, and come first.

; GPUS: gfx942
; RUN: env SQTT_INSTRUMENT_FUNCTIONS=99 %{opt} -passes=sqtt -sqtt-marker-instrument-functions=1 -sqtt-marker-scope-cu=-1 \
; RUN:   -sqtt-marker-mem-barrier=fence -sqtt-marker-instrument-barriers=1 -sqtt-marker-instrument-memory=1:0 \
; RUN:   -sqtt-marker-trace-addresses=off -sqtt-marker-scope-wave=-1 -sqtt-marker-scope-simd=0xf -sqtt-marker-scope-wg=-1 \
; RUN:   -sqtt-marker-shader-clock-bits=0 -sqtt-marker-shader-clock-shift=4 %s -S | FileCheck %s --implicit-check-not=getreg
; RUN: not %{opt} -passes=sqtt -sqtt-marker-scope-cu=all %s -S 2>&1 | FileCheck %s --check-prefix=MALFORMED

; CHECK: F:1:square
; CHECK: P:{{[0-9]}}:barrier
; CHECK: P:{{[0-9]}}:vmem_load
; CHECK: fence syncscope
; MALFORMED: error: sqtt: -sqtt-marker-scope-cu=all is not valid: expected MASK
define float @square(float %x) {
  %y = fmul float %x, %x
  ret float %y
}
