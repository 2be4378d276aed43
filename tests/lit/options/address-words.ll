; What a simulated wave writes for an address trace: EXEC, then every lane, in a wave64 on RDNA too.
; Lane 0 is inactive, so its words mean nothing.

; GPUS: gfx1100 gfx1201
; DEFINE: %{lanes} =
; DEFINE: %{run} = %{python} %{tools}/run_function.py %t
; DEFINE: %{check} = env SQTT_TRACE_ADDRESSES=memory,lds %{opt} -mattr=+wavefrontsize%{lanes} -passes=sqtt %s -o %t.bc \
; DEFINE:   && %{link} -Xclang -target-feature -Xclang +wavefrontsize%{lanes} %t.bc -o %t \
; DEFINE:   && %{run} work | FileCheck %s --check-prefix=WAVE%{lanes}
; REDEFINE: %{lanes} = 64
; RUN: %{check}
; RUN: env SQTT_TRACE_ADDRESSES=memory,lds opt -load-pass-plugin=%{plugin} -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -passes=sqtt %s -o %t.bc
; RUN: %{link} -mcpu=gfx942 %t.bc -o %t && %{run} work | FileCheck %s --check-prefix=WAVE64
; REDEFINE: %{lanes} = 32
; RUN: %{check}

define void @work(ptr addrspace(1) %global, ptr addrspace(3) %lds, i32 %index, i32 %offset, <4 x i32> inreg %buffer) {
  ; WAVE64: point addr_trace_store fffffffe ffffffff 0 100 1 101 2 102 {{.*}} 3e 13e 3f 13f;
  ; WAVE32: point addr_trace_store fffffffe 0 0 100 1 101 2 102 {{.*}} 1e 11e 1f 11f;
  store i32 0, ptr addrspace(1) %global
  ; WAVE64-NEXT: point addr_trace_lds_store fffffffe ffffffff 200 201 {{.*}} 23e 23f;
  ; WAVE32-NEXT: point addr_trace_lds_store fffffffe 0 200 201 {{.*}} 21e 21f;
  store i32 0, ptr addrspace(3) %lds
  ; WAVE64-NEXT: point addr_trace_buffer_store fffffffe ffffffff {{5000 5001|5004 5005|5006 5007}} 8 {{[^ ]+}} 401 {{.*}} 43f;
  ; WAVE32-NEXT: point addr_trace_buffer_store fffffffe 0 {{5000 5001|5004 5005|5006 5007}} 8 {{[^ ]+}} 401 {{.*}} 41f;
  call void @llvm.amdgcn.raw.buffer.store.i32(i32 0, <4 x i32> %buffer, i32 %offset, i32 8, i32 0)
  ; WAVE64-NEXT: point addr_trace_struct_buffer_store fffffffe ffffffff {{5000 5001|5004 5005|5006 5007}} c {{[^ ]+}} 401 {{.*}} 43f {{[^ ]+}} 301 {{.*}} 33f;
  ; WAVE32-NEXT: point addr_trace_struct_buffer_store fffffffe 0 {{5000 5001|5004 5005|5006 5007}} c {{[^ ]+}} 401 {{.*}} 41f {{[^ ]+}} 301 {{.*}} 31f;
  call void @llvm.amdgcn.struct.buffer.store.i32(i32 0, <4 x i32> %buffer, i32 %index, i32 %offset, i32 12, i32 0)
  ret void
}
