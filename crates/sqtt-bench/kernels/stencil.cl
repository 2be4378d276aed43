// A tiled loop with loads, LDS, a barrier, inlined helpers and a real call: what the synthetic captures run.
#ifdef SQTT_ENABLED
#include <sqtt.h>
#else
#define sqtt_marker_enter(name)
#define sqtt_marker_exit(name)
#endif

static float blend(float a, float b, float weight) { return a + (b - a) * weight; }

static float smooth(local const float* tile, unsigned lane) {
    float sum = 0;
#pragma unroll
    for (unsigned tap = 0; tap < 8; tap++) sum = blend(sum, tile[(lane + 9 * tap) % 256], 1.0f / (tap + 2));
    return sum;
}

__attribute__((noinline)) float polish(float value) {
    return blend(value, __builtin_amdgcn_rsqf(value * value + 1), 0.25f) * 0.99f;
}

kernel void stencil(global const float* in, global float* out, unsigned steps) {
    local float tile[256];
    unsigned lane = __builtin_amdgcn_workitem_id_x();
    float state = 0;
#pragma nounroll
    do {
        sqtt_marker_enter("load");
        tile[lane] = in[256 * steps + lane] * in[lane + 7] + state;
        sqtt_marker_exit("load");
        __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
        __builtin_amdgcn_s_barrier();
        state = polish(smooth(tile, lane));
        out[256 * steps + lane] = state;
    } while (--steps);
}
