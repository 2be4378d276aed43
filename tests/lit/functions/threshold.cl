// A function that survives is judged by its size after optimisation, and one that is inlined away by its size before.

// RUN: env SQTT_INSTRUMENT_FUNCTIONS=16 SQTT_EXPLAIN=1 %{clang} %{on} -O2 %s -o %t 2> %t.why
// RUN: %{listing} markers %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=WHY < %t.why

#define TIMES4(x) x x x x
#define FOLDS(x) TIMES4(TIMES4(x = x * 3 + 1;))
#define STAYS(x) TIMES4(x = x / (x + 1) * x;)

// WHY: sqtt: {{.*}}threshold.cl for gfx{{[0-9]+}}: 4 marked, 4 pruned

// CHECK-DAG: shrinks: ;
// WHY-DAG: pruned shrinks: size 3 after optimisation is not above 16
int shrinks(int x) { FOLDS(x) return x; }

// WHY-DAG: marked shrinks_and_goes: size 33 before optimisation is above 16, in
static int shrinks_and_goes(int x) { FOLDS(x) return x; }

// WHY-DAG: pruned part: size 13 before optimisation is not above 16
static float part(float x) { STAYS(x) return x; }

// CHECK-DAG: grows: enter grows, exit;
// WHY-DAG: marked grows: size 25 after optimisation is above 16, in
float grows(float x) { return part(part(x)); }

// WHY-DAG: pruned grows_and_goes: size 3 before optimisation is not above 16
static float grows_and_goes(float x) { return part(part(x)); }

// CHECK-DAG: grows_apart: enter grows_apart, exit;
__attribute__((noinline)) float grows_apart(float x) { return part(part(x)); }

// CHECK-DAG: unrolls: enter unrolls, exit;
float unrolls(float x) {
  for (int i = 0; i < 8; i++)
    x = x / (x + 1) * x;
  return x;
}

// CHECK-DAG: stays_a_loop: ;
float stays_a_loop(float x, int n) {
#pragma nounroll
  for (int i = 0; i < n; i++)
    x = x / (x + 1) * x;
  return x;
}

// Inlined copies follow the decision on their function.
// CHECK-DAG: {{^}}run: enter shrinks_and_goes, exit, enter grows, exit, enter unrolls, exit;
kernel void run(global int *i, global float *f) {
  i[0] = shrinks_and_goes(shrinks(i[1]));
  f[0] = stays_a_loop(unrolls(grows_apart(grows_and_goes(grows(f[1])))), i[2]);
}
