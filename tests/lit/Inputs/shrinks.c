#define TIMES4(x) x x x x

// Far above the threshold as written, and far below it once the constants are folded.
int folds(int x, const int *p) {
  TIMES4(TIMES4(TIMES4(x = x * 3 + 1;)))
  return x > 0 ? *p : x;
}

// With its callee inlined it seems sure to be large.
int wraps(int x, const int *p) { return folds(x, p) + folds(x, p); }

int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }

__attribute__((amdgpu_kernel)) void run(int *p) { p[0] = wraps(p[1], p + 2) + wraps(p[1], p + 2) + gcd(p[3], p[4]); }
