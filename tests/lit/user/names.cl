// Any name survives the assembler and the funcmap's syntax, and the funcmap survives the linker and strip.

// GPUS: gfx942
// RUN: %{clang} %{on} -O2 -Wl,--gc-sections %s -o %t
// RUN: llvm-strip --strip-all %t
// RUN: %{listing} funcmap %t | FileCheck %s --match-full-lines --strict-whitespace

#include <sqtt.h>

kernel void run(void) {
  // CHECK:P:1:two\x0aF:9:lines
  sqtt_marker_point("two\nF:9:lines");
  // CHECK-NEXT:P:2:me\x40host::a "b" \ ;$0 é\x20
  sqtt_marker_point("me@host::a \"b\" \\ ;$0 é ");
  // CHECK-NEXT:P:3:.popsection
  sqtt_marker_point(&"a .popsection"[2]);
  // CHECK-NEXT:K:run
}
