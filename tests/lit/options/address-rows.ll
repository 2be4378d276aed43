; Each kind of memory operation gets its own row, with the size of its payload and of its access.

; DEFINE: %{rows} = %{opt} -passes=sqtt %s -o %t.bc && %{link} %t.bc -o %t && %{listing} funcmap %t | FileCheck %s
; RUN: env SQTT_TRACE_ADDRESSES=memory,lds %{rows} --check-prefixes=CHECK,MEMORY,LDS,%{GPU} --allow-unused-prefixes
; RUN: env SQTT_TRACE_ADDRESSES=memory %{rows} --check-prefixes=CHECK,MEMORY,%{GPU} --allow-unused-prefixes
; RUN: env SQTT_TRACE_ADDRESSES=lds %{rows} --check-prefixes=CHECK,LDS,%{GPU} --allow-unused-prefixes

; GFX942:  W:[[#LANES:64]]
; GFX1100: W:[[#LANES:32]]
; GFX1201: W:[[#LANES:32]]

define void @work(ptr addrspace(1) %global, ptr %flat, ptr addrspace(3) %lds, ptr addrspace(5) %stack, ptr addrspace(4) %constant,
                  <4 x i32> inreg %descriptor, ptr addrspace(8) inreg %buffer, i32 %x) {
  ; MEMORY-NEXT: :addr_trace_load
  ; MEMORY-NEXT: extra_payload_count=[[#2 + LANES + LANES]];access_bytes=16
  %a = load <4 x float>, ptr addrspace(1) %global
  ; MEMORY-NEXT: :addr_trace_store
  ; MEMORY-NEXT: access_bytes=2
  store i16 0, ptr %flat
  ; MEMORY-NEXT: :addr_trace_atomic
  ; MEMORY-NEXT: access_bytes=8
  %b = cmpxchg ptr addrspace(1) %global, i64 0, i64 1 monotonic monotonic
  ; MEMORY-NEXT: :addr_trace_buffer_load
  ; MEMORY-NEXT: extra_payload_count=[[#5 + LANES]];
  %c = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %descriptor, i32 %x, i32 0, i32 0)
  ; MEMORY-NEXT: :addr_trace_buffer_store
  ; MEMORY-NEXT: R:
  call void @llvm.amdgcn.raw.ptr.buffer.store.f32(float %c, ptr addrspace(8) %buffer, i32 %x, i32 0, i32 0)
  ; MEMORY-NEXT: :addr_trace_buffer_atomic
  ; MEMORY-NEXT: R:
  %d = call i32 @llvm.amdgcn.raw.buffer.atomic.cmpswap.i32(i32 1, i32 2, <4 x i32> %descriptor, i32 %x, i32 0, i32 0)
  ; MEMORY-NEXT: :addr_trace_struct_buffer_load
  ; MEMORY-NEXT: extra_payload_count=[[#5 + LANES + LANES]];
  %e = call float @llvm.amdgcn.struct.ptr.buffer.load.f32(ptr addrspace(8) %buffer, i32 %x, i32 0, i32 0, i32 0)
  ; MEMORY-NEXT: :addr_trace_struct_buffer_store
  ; MEMORY-NEXT: R:
  call void @llvm.amdgcn.struct.buffer.store.f32(float %e, <4 x i32> %descriptor, i32 %x, i32 0, i32 0, i32 0)
  ; MEMORY-NEXT: :addr_trace_struct_buffer_atomic
  ; MEMORY-NEXT: R:
  %f = call i32 @llvm.amdgcn.struct.buffer.atomic.add.i32(i32 1, <4 x i32> %descriptor, i32 %x, i32 0, i32 0, i32 0)

  ; LDS-NEXT: :addr_trace_lds_load
  ; LDS-NEXT: extra_payload_count=[[#2 + LANES]];access_bytes=4
  %g = load i32, ptr addrspace(3) %lds
  ; LDS-NEXT: :addr_trace_lds_store
  ; LDS-NEXT: R:
  store i32 %x, ptr addrspace(3) %lds
  ; LDS-NEXT: :addr_trace_lds_atomic
  ; LDS-NEXT: R:
  %h = atomicrmw add ptr addrspace(3) %lds, i32 1 monotonic
  ; LDS-NEXT: :addr_trace_ds_permute
  ; LDS-NEXT: extra_payload_count=[[#2 + LANES]];
  %i = call i32 @llvm.amdgcn.ds.permute(i32 %x, i32 %g)
  ; LDS-NEXT: :addr_trace_ds_bpermute
  ; LDS-NEXT: R:
  %j = call i32 @llvm.amdgcn.ds.bpermute(i32 %x, i32 %i)

  ; CHECK-NEXT: end
  %k = load i32, ptr addrspace(4) %constant
  store i32 %k, ptr addrspace(5) %stack
  ret void
}
