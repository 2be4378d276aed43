// Running the pass again changes nothing, whether the first run finished or not.

// DEFINE: %{again} = env SQTT_INSTRUMENT_FUNCTIONS=1 SQTT_INSTRUMENT_BARRIERS=1 SQTT_INSTRUMENT_MEMORY=1:0 %{opt} -S
// RUN: %{clang} -DSQTT_ENABLED=1 -O1 -Xclang -disable-llvm-passes -emit-llvm -c %s -o %t.bc
// RUN: %{again} -passes=sqtt %t.bc -o %t.once
// RUN: FileCheck %s < %t.once
// RUN: %{again} -passes=sqtt,sqtt %t.bc | diff %t.once -
// RUN: %{again} -passes=sqtt-early,sqtt-early,sqtt-late,sqtt-late %t.bc | diff %t.once -

// CHECK: F:1:step

#include <sqtt.h>

void step(global int *p) {
  sqtt_marker_data("p", *p);
  __builtin_amdgcn_s_barrier();
  sqtt_marker_point_id(9);
}
