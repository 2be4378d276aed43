// A point follows each run of loads or of stores. LDS and the stack do not count, and an atomic is a store.

// DEFINE: %{check} = %{clang} %{on} %s -o %t
// RUN: env SQTT_INSTRUMENT_MEMORY=2:9 SQTT_INSTRUMENT_BARRIERS=1 %{check} -O2 && %{listing} code %t | FileCheck %s
// RUN: env SQTT_INSTRUMENT_MEMORY=9:99 %{check} -O0 && %{listing} markers %t | FileCheck %s --check-prefix=LONG
// RUN: env SQTT_INSTRUMENT_MEMORY=9:0 %{check} -O2 && %{listing} markers %t | FileCheck %s --check-prefix=TIGHT

// LONG:  work: point vmem_load, point vmem_store;
// TIGHT: work: point vmem_load, point vmem_load, point vmem_store;

void work(volatile global int *p, volatile local int *lds) {
  // CHECK-COUNT-2: global_load
  // CHECK-NOT:     global_load
  // CHECK:         <point vmem_load>
  *p, *p;
  // CHECK-NOT: <point
  // CHECK:     global_load
  // CHECK:     <point vmem_load>
  *lds = 0;
  *p;
  // CHECK-NOT: <point
  // CHECK:     global_store
  // CHECK-NOT: <point
  // CHECK:     global_atomic
  // CHECK:     <point vmem_store>
  *p = 1;
  __atomic_fetch_add(p, 1, __ATOMIC_RELAXED);
  // CHECK-NOT: s_barrier
  // CHECK:     <point barrier>
  // CHECK:     s_barrier
  __builtin_amdgcn_s_barrier();
}
