// Renders the Mandelbrot set: on CPU threads as C++, or as a GPU kernel when compiled as HIP.
//
//   sqtt cc --host --instrument-functions 10 -- clang++-22 -O2 mandelbrot.cpp -o mandelbrot
//   sqtt record -o capture -- ./mandelbrot
//   sqtt report capture
#include <sqtt.h>

// HIP's own headers would supply these words; spelling them out lets the kernel compile without ROCm.
#ifdef __HIP__
#define DEVICE __attribute__((device))
#define KERNEL __attribute__((global))
#else
#define DEVICE
#endif

constexpr int kWidth = 256, kHeight = 192, kMaxSteps = 400;

// The largest part of the set has a closed form, which saves iterating there.
DEVICE static bool in_cardioid(float x, float y) {
  float q = (x - 0.25f) * (x - 0.25f) + y * y;
  return q * (q + x - 0.25f) <= 0.25f * y * y;
}

DEVICE static int escape_steps(float x, float y) {
  float re = 0, im = 0;
  int steps = 0;
  for (; steps < kMaxSteps && re * re + im * im <= 4; ++steps) {
    float next = re * re - im * im + x;
    im = 2 * re * im + y;
    re = next;
  }
  return steps;
}

DEVICE static int shade(int column, int row) {
  float x = -2.1f + 2.8f * float(column) / kWidth, y = -1.2f + 2.4f * float(row) / kHeight;
  return in_cardioid(x, y) ? kMaxSteps : escape_steps(x, y);
}

#ifdef __HIP__

// One workgroup a row, one lane a pixel.
KERNEL void render(int *image) {
  int column = __builtin_amdgcn_workitem_id_x(), row = __builtin_amdgcn_workgroup_id_x();
  SQTT_SCOPE("row");
  image[row * kWidth + column] = shade(column, row);
}

#else

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <thread>

static int image[kHeight * kWidth];

static void render(int first_row, int stride) {
  for (int row = first_row; row < kHeight; row += stride) {
    SQTT_SCOPE("row");
    for (int column = 0; column < kWidth; ++column)
      image[row * kWidth + column] = shade(column, row);
  }
}

int main() {
  std::thread odd_rows(render, 1, 2);
  render(0, 2);
  odd_rows.join();
  std::printf("%td of %d pixels are in the set\n", std::count(std::begin(image), std::end(image), kMaxSteps),
              kHeight * kWidth);
}

#endif
