// A function keeps its markers when it is inlined, a small one has none, and a kernel never does.

// RUN: env SQTT_INSTRUMENT_FUNCTIONS=8 %{clang} %{on} -O2 -gline-tables-only %s -o %t
// RUN: %{listing} markers %t | FileCheck %s
// RUN: %{listing} funcmap %t | FileCheck %s --check-prefix=MAP
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=8 %{clang} %{on} -O0 %s -o %t.O0
// RUN: %{listing} markers %t.O0 | FileCheck %s --check-prefix=O0 --implicit-check-not='enter {{small|main|__clang}}'
// RUN: %{clang} %{on} -O2 %s -o %t.off
// RUN: %{listing} code %t.off | FileCheck %s --check-prefix=OFF --implicit-check-not=s_ttracedata

// CHECK: main_kernel: enter outer, enter inner, exit, enter inner, exit, exit;
// O0-DAG: outer: enter outer, exit;
// O0-DAG: inner: enter inner, exit;
// OFF: main_kernel:

static int small(int x) { return x + 1; }

// MAP: F:1:inner@{{.*}}inlined.cl:[[#@LINE+1]]
static float inner(float x, float y) { return ((x * y + 1) / (x - y) + 2) / (x + y) + x / y - 3 / x; }

// MAP-NEXT: F:2:outer@{{.*}}inlined.cl:[[#@LINE+1]]
static float outer(global float *p) { return inner(p[0], p[1]) + inner(p[2], p[3]) / p[4]; }

// MAP-NEXT: K:main_kernel@{{.*}}inlined.cl:[[#@LINE+2]]
// MAP-NEXT: end
kernel void main_kernel(global float *p, int i) { p[small(i)] = outer(p); }
