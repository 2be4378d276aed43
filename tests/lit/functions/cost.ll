; Each function here has two instructions. `cost:N` weighs them as AMD's pass does.

; GPUS: gfx942
; RUN: env SQTT_INSTRUMENT_FUNCTIONS=cost:4 SQTT_EXPLAIN=1 %{opt} -passes=sqtt %s -disable-output 2>&1 | FileCheck %s
; RUN: env SQTT_INSTRUMENT_FUNCTIONS=2 SQTT_EXPLAIN=1 %{opt} -passes=sqtt %s -disable-output 2>&1 \
; RUN:   | FileCheck %s --check-prefix=PLAIN

; PLAIN: 0 marked, 5 pruned

; CHECK: marked global: cost 11
define i32 @global(ptr addrspace(1) %p) {
  %x = load i32, ptr addrspace(1) %p
  ret i32 %x
}

; CHECK: marked lds: cost 5
define void @lds(ptr addrspace(3) %p) {
  store i32 0, ptr addrspace(3) %p
  ret void
}

; CHECK: marked swizzle: cost 5
define i32 @swizzle(i32 %x) {
  %y = call i32 @llvm.amdgcn.ds.swizzle(i32 %x, i32 1)
  ret i32 %y
}

; CHECK: marked matrix: cost 17
define <4 x float> @matrix(float %a, <4 x float> %c) {
  %d = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float %a, float %a, <4 x float> %c, i32 0, i32 0, i32 0)
  ret <4 x float> %d
}

; CHECK: pruned free: cost 1
define void @free() {
  %slot = alloca i32, addrspace(5)
  call void @llvm.lifetime.start.p5(i64 4, ptr addrspace(5) %slot)
  ret void
}
