; A function that is small before optimisation has only probes, which the optimiser ignores. If it turns out large, its
; inlined copies keep their markers as long as both ends are there. This is IR as the optimiser may leave it.

; RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 SQTT_EXPLAIN=1 %{opt} -passes=sqtt-late %s -o %t.bc 2>&1 | FileCheck %s --check-prefix=WHY
; RUN: %{link} %t.bc -o %t
; RUN: %{listing} markers %t | FileCheck %s
; RUN: %{python} %{tools}/run_function.py %t threaded | FileCheck %s --check-prefix=WAVE --implicit-check-not=exit

; WHY: marked whole: size 2 after optimisation is above 1, in 2 places
; WHY: pruned torn: size 2 after optimisation is above 1, but an inlined copy of it no longer has both ends

; CHECK: whole: enter whole, exit;
define void @whole(ptr addrspace(1) %p) !sqtt.ledger.id !1 {
  call void @llvm.pseudoprobe(i64 1936815220, i64 6, i32 0, i64 -1)
  store volatile i32 0, ptr addrspace(1) %p
  call void @llvm.pseudoprobe(i64 1936815220, i64 5, i32 0, i64 -1)
  ret void
}

; CHECK: torn: ;
define void @torn(ptr addrspace(1) %p) !sqtt.ledger.id !2 {
  store volatile i32 0, ptr addrspace(1) %p
  ret void
}

; The exit has been copied into both arms of a branch, and the wave takes both.
; CHECK: threaded: enter whole, exit, exit;
; WAVE: enter whole;
; WAVE: exit;
define void @threaded(i32 %lane, ptr addrspace(1) %p) {
  call void @llvm.pseudoprobe(i64 1936815220, i64 10, i32 0, i64 -1)
  call void @llvm.pseudoprobe(i64 1936815220, i64 6, i32 0, i64 -1)
  %low = icmp ult i32 %lane, 7
  br i1 %low, label %yes, label %no
yes:
  call void @llvm.pseudoprobe(i64 1936815220, i64 5, i32 0, i64 -1)
  store volatile i8 1, ptr addrspace(1) %p
  ret void
no:
  call void @llvm.pseudoprobe(i64 1936815220, i64 5, i32 0, i64 -1)
  store volatile i16 2, ptr addrspace(1) %p
  ret void
}

!sqtt.ledger = !{!3, !4}
!1 = !{i32 1}
!2 = !{i32 2}
!3 = !{i32 1, i32 0, i32 0, i32 1, i32 1, !"whole", !""}
!4 = !{i32 2, i32 0, i32 0, i32 1, i32 1, !"torn", !""}
