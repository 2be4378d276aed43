// By default a marker waits for nothing. The fence leaves the caches alone. LLVM 22 makes pending LDS loads finish ahead
// of it; LLVM 19 does not always.

// DEFINE: %{isa} = %{clang} %{on} -O2 %s -o %t && %{listing} code %t | FileCheck %s --implicit-check-not=_inv --implicit-check-not=_wb
// DEFINE: %{ir} = %{clang} %{on} -O2 -S -emit-llvm %s -o - | FileCheck %s
// RUN: env SQTT_MEM_BARRIER=fence %{isa} --check-prefix=%if llvm-22 %{FENCE%} %else %{ANY%}
// RUN: env SQTT_MEM_BARRIER=fence %{ir} --check-prefix=FENCED
// RUN: %{isa} --check-prefix=FREE
// RUN: env SQTT_MEM_BARRIER=asm %{isa} --check-prefix=FREE
// RUN: env SQTT_MEM_BARRIER=asm %{ir} --check-prefix=CLOBBER --implicit-check-not='fence sync'
// RUN: %{ir} --check-prefix=NONE --implicit-check-not='fence sync' --implicit-check-not='{memory}'

// ANY: <point loaded>

// FENCED:      fence syncscope("workgroup") acq_rel, !mmra
// FENCED-NEXT: s_ttracedata
// FENCED-NEXT: fence syncscope("workgroup") acq_rel, !mmra

// FENCE: {{ds_(read|load)_b32}}
// FENCE: s_wait{{cnt lgkmcnt\(0\)|_dscnt 0x0}}
// FENCE: <point loaded>

// FREE:     {{ds_(read|load)_b32}}
// FREE-NOT: s_wait{{cnt lgkm|_dscnt}}
// FREE:     <point loaded>

// CLOBBER: s_ttracedata{{.*}}~{memory}
// NONE:      call void @llvm.amdgcn.sched.barrier(i32 0)
// NONE-NEXT: s_ttracedata
// NONE-NEXT: call void @llvm.amdgcn.sched.barrier(i32 0)

#include <sqtt.h>

int work(local int *p) {
  int x = *p;
  sqtt_marker_point("loaded");
  *p = 0;
  return x + 1;
}
