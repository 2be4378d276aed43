; The ledger survives being written out between the stages, and the late stage erases it.

; RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 %{opt} -passes=sqtt-early %s -S -o %t.ll
; RUN: FileCheck %s --check-prefix=EARLY < %t.ll
; RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 %{opt} -passes='always-inline,sqtt-late' %t.ll -S \
; RUN:   | FileCheck %s --check-prefix=LATE --implicit-check-not=sqtt.ledger \
; RUN:       --implicit-check-not=llvm.annotation --implicit-check-not=__sqtt_named
; RUN: sed 's/!{i32 2, i32 2, i32 1,/!{i32 7, i32 2, i32 1,/' %t.ll | not %{opt} -passes=sqtt-late -S 2>&1 \
; RUN:   | FileCheck %s --check-prefix=DAMAGED

; EARLY:     !sqtt.ledger = !{![[FUNCTION:[0-9]+]], ![[DATA:[0-9]+]]}
; EARLY-DAG: ![[FUNCTION]] = !{i32 1, i32 0, i32 0, i32 0, i32 2, i32 1, i32 0, !"square", !""}
; EARLY-DAG: ![[DATA]] = !{i32 2, i32 2, i32 1, i32 0, i32 0, i32 0, i32 0, !"seen", !""}

; LATE: F:1:square
; LATE: P:2:seen
; LATE: R:2:extra_payload_count=1

; DAMAGED: error: sqtt: !sqtt.ledger is damaged

@name = private constant [5 x i8] c"seen\00"
declare void @__sqtt_named_marker_data(ptr, i32)

define float @square(float %x) alwaysinline {
  %y = fmul float %x, %x
  ret float %y
}

define amdgpu_kernel void @main(ptr addrspace(1) %p, float %x) {
  %y = call float @square(float %x)
  call void @__sqtt_named_marker_data(ptr @name, i32 5)
  store float %y, ptr addrspace(1) %p
  ret void
}
