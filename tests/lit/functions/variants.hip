// One construction or destruction is one call, though the ABI makes several functions of each.

// GPUS: gfx942
// RUN: env SQTT_INSTRUMENT_FUNCTIONS=1 %{hip} %{device} %{on} -O2 %s -o %t
// RUN: %{listing} markers %t | FileCheck %s

// CHECK: run: enter _ZN4TileC2EPVi, exit+enter _ZN4TileD2Ev, exit;

struct Tile {
  volatile int *p;
  __device__ Tile(volatile int *p) : p(p) { *p = 1; }
  __device__ ~Tile() { *p = 2; }
};

extern "C" __global__ void run(volatile int *p) { Tile tile(p); }
