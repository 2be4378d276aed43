; A point goes before a barrier or a wait, after a lone signal, and between a signal and its wait.

; GPUS: gfx1201
; RUN: env SQTT_INSTRUMENT_BARRIERS=1 %{opt} -passes='default<O2>' %s -o %t.bc
; RUN: %{link} %t.bc -o %t
; RUN: %{listing} code %t | FileCheck %s --implicit-check-not=s_ttracedata
; RUN: %{listing} funcmap %t | FileCheck %s --check-prefix=MAP

; MAP:      P:1:barrier_signal
; MAP-NEXT: P:2:barrier_wait
; MAP-NEXT: P:3:barrier

define amdgpu_kernel void @main(ptr addrspace(3) %p) {
  ; CHECK: s_barrier_signal
  ; CHECK: s_ttracedata_imm 0xc <point barrier>
  ; CHECK: s_barrier_wait
  call void @llvm.amdgcn.s.barrier.signal(i32 -1)
  call void @llvm.amdgcn.s.barrier.wait(i16 -1)

  ; CHECK: s_barrier_signal
  ; CHECK: s_ttracedata_imm 0x4 <point barrier_signal>
  ; CHECK: ds_store
  ; CHECK: s_ttracedata_imm 0x8 <point barrier_wait>
  ; CHECK: s_barrier_wait
  call void @llvm.amdgcn.s.barrier.signal(i32 -1)
  store volatile i32 0, ptr addrspace(3) %p
  call void @llvm.amdgcn.s.barrier.wait(i16 -1)
  ret void
}
