; The caller branches on what the callee returned. Jump threading would copy the exit into both arms, and a wave that
; takes both would leave twice. The callee's two returns would do the same.

; RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 %{opt} -passes='default<O3>' %s -o %t.bc
; RUN: %{link} %t.bc -o %t
; RUN: %{listing} markers %t | FileCheck %s

; CHECK-DAG: classify: enter classify, exit;
; CHECK-DAG: main: enter classify, exit;

define i1 @classify(ptr addrspace(1) %p, i32 %lane) {
  %low = icmp ult i32 %lane, 7
  br i1 %low, label %yes, label %no
yes:
  store volatile i32 1, ptr addrspace(1) %p
  ret i1 true
no:
  store volatile i64 2, ptr addrspace(1) %p
  %high = icmp ugt i32 %lane, 20
  br i1 %high, label %yes, label %middle
middle:
  store volatile i8 5, ptr addrspace(1) %p
  ret i1 false
}

define amdgpu_kernel void @main(ptr addrspace(1) %p) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %low = call i1 @classify(ptr addrspace(1) %p, i32 %lane)
  br i1 %low, label %yes, label %no
yes:
  store volatile i8 3, ptr addrspace(1) %p
  ret void
no:
  store volatile i16 4, ptr addrspace(1) %p
  ret void
}
