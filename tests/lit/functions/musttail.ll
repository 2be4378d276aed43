; Nothing may come between a musttail call and its return.

; RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 SQTT_EXPLAIN=1 %{opt} -passes='default<O0>' %s -o %t.bc 2>&1 | FileCheck %s --check-prefix=WHY
; RUN: %{link} %t.bc -o %t
; RUN: %{listing} markers %t | FileCheck %s

; CHECK: last: enter last, exit;
define internal i32 @last(i32 %x) noinline {
  %y = mul i32 %x, %x
  ret i32 %y
}

; CHECK: first: ;
; WHY: pruned first: it has a musttail call
define i32 @first(i32 %x) {
  %y = add i32 %x, 1
  %z = musttail call i32 @last(i32 %y)
  ret i32 %z
}
