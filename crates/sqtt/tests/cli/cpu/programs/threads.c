// Recursion on four threads and in two units, with one function that is always inlined and one too small to mark.
#include <pthread.h>
#include <sqtt.h>
#include <stdio.h>

static _Thread_local volatile unsigned sink;
#define WORK() (sink += 1, sink ^= 2, sink *= 3, sink -= 4, sink += 5, sink ^= 6, sink *= 7, sink -= 8)

unsigned other_unit(unsigned);

__attribute__((noinline)) unsigned tiny(unsigned x) { return x + 1; }

static inline __attribute__((always_inline)) void inlined(void) { WORK(); }

unsigned fib(unsigned n) {
  WORK();
  if (n < 2) {
    inlined();
    return tiny(n) - 1;
  }
  return fib(n - 1) + fib(n - 2);
}

static void *worker(void *result) {
  WORK();
  sqtt_marker_enter("phase");
  *(unsigned *)result = other_unit(fib(15));
  sqtt_marker_exit("phase");
  return NULL;
}

int main(void) {
  pthread_t threads[4];
  unsigned results[4];
  WORK();
  for (int i = 0; i < 4; ++i)
    pthread_create(&threads[i], NULL, worker, &results[i]);
  for (int i = 0; i < 4; ++i)
    pthread_join(threads[i], NULL);
  printf("%u\n", results[0] + results[1] + results[2] + results[3]);
  return 0;
}
