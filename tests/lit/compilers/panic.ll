; A fault in the plugin is a compiler error, not a crash. No real placeholder has a variable word.

; GPUS: gfx942
; RUN: not %{opt} -passes=sqtt-late %s -disable-output 2>&1 | FileCheck %s --implicit-check-not='Stack dump'

; CHECK: error: sqtt: internal error in the plugin

define void @broken(i32 %word) {
  call i32 @llvm.annotation.i32.p0(i32 0, ptr null, ptr null, i32 %word)
  ret void
}
