// Units agree on an inline function, or else the funcmap says that its count may be short.

// GPUS: gfx942
// DEFINE: %{map} = env SQTT_INSTRUMENT_FUNCTIONS=16 %{clang} %{on} -O2 %s -o %t && %{listing} funcmap %t | FileCheck %s
// RUN: %{map} --implicit-check-not=partial --implicit-check-not=grows
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=16 %{clang} %{on} -O2 -DSURVIVES %s -o %t
// RUN: %{listing} funcmap %t | FileCheck %s --check-prefixes=CHECK,SURVIVES --implicit-check-not=partial

#define TIMES4(x) x x x x

extern "C" {
// It is marked even where it survives and is small, since it is large in the units that inline it everywhere.
// CHECK: F:{{[0-9]}}:shrinks
inline int shrinks(int x) {
  TIMES4(TIMES4(x = x * 3 + 1;))
  return x;
}

static inline float part(float x) {
  TIMES4(x = x / (x + 1) * x;)
  return x;
}

// Only a unit in which it survives sees how large it becomes.
// SURVIVES-NEXT: F:[[#ID:]]:grows
// SURVIVES-NEXT: R:[[#ID]]:calls=partial
inline float grows(float x) { return part(part(x)); }

#ifdef SURVIVES
void *addresses[] = {(void *)shrinks, (void *)grows};
#endif

__attribute__((amdgpu_kernel)) void run(int *i, float *f) { *i = shrinks(*i), *f = grows(*f); }
}
