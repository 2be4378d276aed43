// Markers that are off compile to nothing, even at -O0. In CPU code they are off unless SQTT_HOST is set too, and the
// plugin leaves CPU code alone. Markers that are on do not link without the plugin.

// GPUS: gfx1100
// RUN: %{clang} -Wall -Wextra -S -DMARKED %s -o %t.off
// RUN: %{clang} -S %s -o - | diff %t.off -
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 clang %{header} %{on} -S -emit-llvm -DMARKED %s -o %t.cpu
// RUN: clang -S -emit-llvm %s -o - | diff %t.cpu -
// RUN: not %{clang} -DSQTT_ENABLED=1 -DMARKED %s -o %t 2>&1 | FileCheck %s

// CHECK: undefined {{.*}}symbol: __sqtt_named_marker_enter

#ifdef MARKED
#include <sqtt.h>
#endif

void work(int *p) {
#ifdef MARKED
  SQTT_SCOPE("guard");
  sqtt_marker_enter("scope");
  sqtt_marker_point("point");
  sqtt_marker_data("data", 1);
  sqtt_marker_exit("scope");
  sqtt_marker_enter_id(1);
  sqtt_marker_point_id(2);
  sqtt_marker_exit_id(1);
#endif
  *p += 1;
}
