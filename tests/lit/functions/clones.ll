; Clones share their markers, so one that is small takes them from all. This is IR as the early stage leaves it.

; RUN: env SQTT_INSTRUMENT_FUNCTIONS=2 %{opt} -passes=sqtt-late %s -S | FileCheck %s --check-prefix=PRUNED --implicit-check-not=s_ttracedata --implicit-check-not=F:1
; RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 %{opt} -passes=sqtt-late %s -o %t.bc
; RUN: %{link} %t.bc -o %t
; RUN: %{listing} markers %t | FileCheck %s

; PRUNED: define float @power(
; CHECK: power: enter power, exit;
; CHECK: power.specialized: enter power, exit;

define float @power(float %x, float %y) !sqtt.ledger.id !0 {
  call i32 @llvm.annotation.i32.p0(i32 0, ptr null, ptr null, i32 6)
  %a = fmul float %x, %y
  %b = fmul float %a, %y
  call i32 @llvm.annotation.i32.p0(i32 0, ptr null, ptr null, i32 5)
  ret float %b
}

define float @power.specialized(float %x) !sqtt.ledger.id !0 {
  call i32 @llvm.annotation.i32.p0(i32 0, ptr null, ptr null, i32 6)
  %a = fmul float %x, 4.0
  call i32 @llvm.annotation.i32.p0(i32 0, ptr null, ptr null, i32 5)
  ret float %a
}

!sqtt.ledger = !{!1}
!0 = !{i32 1}
!1 = !{i32 1, i32 0, i32 0, i32 3, i32 0, !"power", !""}
