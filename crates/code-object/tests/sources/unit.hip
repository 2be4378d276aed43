// One kernel, called KERNEL, and the least of the HIP runtime that lets a program link without it.
struct dim3 {
    unsigned x, y, z;
};

extern "C" {
__attribute__((weak)) int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *) { return 0; }
__attribute__((weak)) int __hipPopCallConfiguration() { return 0; }
__attribute__((weak)) void __hipRegisterFatBinary() {}
__attribute__((weak)) void __hipRegisterFunction() {}
__attribute__((weak)) void __hipUnregisterFatBinary() {}
}

__attribute__((global)) void KERNEL(float *v) { v[0] += 1.0f; }

__attribute__((weak)) int main() {}
