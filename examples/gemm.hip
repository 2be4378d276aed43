// C = A * B^T in half precision, on the matrix unit of an MI300 (gfx942). docs/tutorial.md makes it faster.
// It is written with the compiler's own words, so that it compiles without ROCm.
using Half4 = _Float16 __attribute__((ext_vector_type(4)));
using Float16 = float __attribute__((ext_vector_type(16)));

constexpr int kSize = 1024;
// One operation multiplies 32 x 8 by 8 x 32, and each lane holds 4 numbers of each side.
constexpr int kRows = 32, kDepth = 8, kPerLane = 4;
// How many such steps along K are loaded at a time.
constexpr int kSteps = 1;

// A workgroup is one wave, which computes 2 x 2 tiles of 32 x 32.
extern "C" __attribute__((global, amdgpu_flat_work_group_size(64, 64))) void gemm(const Half4* a, const Half4* b,
                                                                                  float* c) {
  const long lane = __builtin_amdgcn_workitem_id_x();
  const long top = 2L * kRows * __builtin_amdgcn_workgroup_id_y(), left = 2L * kRows * __builtin_amdgcn_workgroup_id_x();
  constexpr long kPitch = kSize / kPerLane;
  a += (top + lane % kRows) * kPitch + lane / kRows;
  b += (left + lane % kRows) * kPitch + lane / kRows;

  Float16 sums[2][2] = {};
#pragma nounroll
  for (long k = 0; k < kSize / kDepth; k += kSteps) {
    Half4 from_a[kSteps][2], from_b[kSteps][2];
    for (int step = 0; step < kSteps; ++step) {
      for (long tile = 0; tile < 2; ++tile) {
        from_a[step][tile] = a[tile * kRows * kPitch + 2 * (k + step)];
        from_b[step][tile] = b[tile * kRows * kPitch + 2 * (k + step)];
      }
    }
    // Keeps the compiler from moving the loads down to their uses.
    __builtin_amdgcn_sched_barrier(0);
    for (int step = 0; step < kSteps; ++step) {
      for (int i = 0; i < 2; ++i) {
        for (int j = 0; j < 2; ++j) {
          sums[i][j] = __builtin_amdgcn_mfma_f32_32x32x8f16(from_a[step][i], from_b[step][j], sums[i][j], 0, 0, 0);
        }
      }
    }
  }

#pragma unroll
  for (long tile = 0; tile < 4; ++tile) {
#pragma unroll
    for (long item = 0; item < 16; ++item) {
      const long row = top + tile / 2 * kRows + item / 4 * 8 + lane / kRows * 4 + item % 4;
      c[row * kSize + left + tile % 2 * kRows + lane % kRows] = sums[tile / 2][tile % 2][item];
    }
  }
}
