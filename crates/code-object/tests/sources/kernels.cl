// Tests name the line numbers of this file.
static inline __attribute__((always_inline)) float square(float v) {
    return v * v;
}

static inline __attribute__((always_inline)) float norm(float a, float b) {
    return __builtin_sqrtf(square(a)) / square(b);
}

__attribute__((noinline)) float helper(float v) {
    return v + 3.0f;
}

__kernel void first(__global float *v, int n) {
    for (int i = 0; i < n; i++)
        v[i] = norm(v[i], v[i + n]);
}

__kernel void second(__global volatile float *v) {
    __local volatile float shared[256];
    __asm__ volatile("" ::: "v40");
    shared[(int)v[1]] = v[2];
    v[0] = shared[3];
}

__kernel void third(__global float *v) {
    v[0] = helper(v[0]);
}
