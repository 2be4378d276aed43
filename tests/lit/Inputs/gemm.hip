// A GEMM in the style of template libraries: small functions and lambdas, unrolled and all inlined.
#define __launch_bounds__(threads, waves) __attribute__((amdgpu_flat_work_group_size(1, threads), amdgpu_waves_per_eu(waves)))
using h4 = _Float16 __attribute__((ext_vector_type(4)));
using h8 = _Float16 __attribute__((ext_vector_type(8)));
using f16v = float __attribute__((ext_vector_type(16)));
#define DEV __device__ __forceinline__
namespace tk {
DEV void sync() { __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); __builtin_amdgcn_s_barrier(); __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"); }
template<int I> struct ic { static constexpr int v = I; };
template<int N, int I = 0, class F> DEV void static_for(F&& f) { if constexpr (I < N) { f(ic<I>{}); static_for<N, I + 1>(f); } }
template<int R, int C> struct SharedTile {
  _Float16 d[R * C];
  DEV static int swizzle(int r, int c) { return r * C + (c ^ ((r & (C / 8 - 1)) << 3)); }
  DEV h4 frag(int r, int c) const { return *(const h4*)&d[swizzle(r, c)]; }
};
template<int R, int C, int T> struct Stage {
  static constexpr int N = R * C / 8 / T; h8 v[N];
  DEV void load(const _Float16* g, int ld) { static_for<N>([&](auto i) { int e = (i.v * T + __builtin_amdgcn_workitem_id_x()) * 8; v[i.v] = *(const h8*)&g[(e / C) * ld + e % C]; }); }
  DEV void store(SharedTile<R, C>& s) { static_for<N>([&](auto i) { int e = (i.v * T + __builtin_amdgcn_workitem_id_x()) * 8; *(h8*)&s.d[s.swizzle(e / C, e % C)] = v[i.v]; }); }
};
DEV void mma(f16v& c, h4 a, h4 b) { c = __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, c, 0, 0, 0); }
template<int BM, int BN, int BK> DEV void block_mma(f16v (&acc)[BM / 64][BN / 64], SharedTile<BM, BK>& A, SharedTile<BN, BK>& B) {
  int l = __builtin_amdgcn_workitem_id_x() & 63, w = __builtin_amdgcn_workitem_id_x() >> 6;
  static_for<BK / 8>([&](auto k) {
    h4 a[BM / 64], b[BN / 64];
    static_for<BM / 64>([&](auto m) { a[m.v] = A.frag((w >> 1) * BM / 2 + m.v * 32 + (l & 31), k.v * 8 + (l >> 5) * 4); });
    static_for<BN / 64>([&](auto n) { b[n.v] = B.frag((w & 1) * BN / 2 + n.v * 32 + (l & 31), k.v * 8 + (l >> 5) * 4); });
    static_for<BM / 64>([&](auto m) { static_for<BN / 64>([&](auto n) { mma(acc[m.v][n.v], a[m.v], b[n.v]); }); });
  });
}
template<int BM, int BN> DEV void epilogue(f16v (&acc)[BM / 64][BN / 64], float* C, int ld) {
  int l = __builtin_amdgcn_workitem_id_x() & 63, w = __builtin_amdgcn_workitem_id_x() >> 6;
  static_for<BM / 64>([&](auto m) { static_for<BN / 64>([&](auto n) {
#pragma unroll
    for (int i = 0; i < 16; i++) C[((w >> 1) * BM / 2 + m.v * 32 + (i / 4) * 8 + (l >> 5) * 4 + i % 4) * ld + (w & 1) * BN / 2 + n.v * 32 + (l & 31)] = acc[m.v][n.v][i]; }); });
}
}
template<int BM, int BN, int BK> __global__ __launch_bounds__(256, 2) void gemm(const _Float16* A, const _Float16* B, float* C, int N, int K) {
  __shared__ tk::SharedTile<BM, BK> sa; __shared__ tk::SharedTile<BN, BK> sb;
  tk::Stage<BM, BK, 256> ra; tk::Stage<BN, BK, 256> rb; f16v acc[BM / 64][BN / 64] = {};
  A += __builtin_amdgcn_workgroup_id_x() * BM * K; B += __builtin_amdgcn_workgroup_id_y() * BN * K;
  auto prefetch = [&](int k) { ra.load(A + k, K); rb.load(B + k, K); };
  prefetch(0);
  for (int k = 0; k < K; k += BK) {
    { ra.store(sa); rb.store(sb); }
    tk::sync();
    prefetch(k + BK);
    { tk::block_mma<BM, BN, BK>(acc, sa, sb); }
    tk::sync();
  }
  tk::epilogue<BM, BN>(acc, C + __builtin_amdgcn_workgroup_id_x() * BM * N + __builtin_amdgcn_workgroup_id_y() * BN, N);
}
template __global__ void gemm<128, 128, 32>(const _Float16*, const _Float16*, float*, int, int);
