// A handler that passes control on through a pointer keeps its jump, and so gets no markers.

// GPUS: gfx942
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 SQTT_EXPLAIN=1 %{clang} %{on} -O2 -c %s -o %t 2>&1 | FileCheck %s
// CHECK-DAG: pruned step: it ends in a call through a pointer
// CHECK-DAG: marked stop:

extern int (*const handlers[])(const int *);
int step(const int *code) { return handlers[code[1]](code + 1); }
int stop(const int *code) { return *code; }
int (*const handlers[])(const int *) = {step, stop};
