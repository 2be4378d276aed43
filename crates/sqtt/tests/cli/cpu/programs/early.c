// Marked code that the loader runs before the recorder is ready. With LIBRARY it is a library that the program links.
#include <sqtt.h>

static volatile int sink;

static int chosen(void) { return 7; }
__attribute__((noinline)) static void m_probe(void) {
  sqtt_marker_enter("probing");
  sqtt_marker_data("features", 3);
  sqtt_marker_point_id(5);
  sink = sink + 1;
  sqtt_marker_exit("probing");
}
static void *m_resolve(void) {
  m_probe();
  return (void *)chosen;
}
#ifdef LIBRARY
// Clang exports an ifunc even if it is static, and the program's would take its place.
#define picked library_picked
#endif
static int picked(void) __attribute__((ifunc("m_resolve")));

#ifdef LIBRARY
__attribute__((constructor)) static void m_constructor(void) { sink = sink + 1; }
int m_library(void) { return picked() + sink; }
#else
int m_library(void);
__attribute__((target_clones("avx2", "default"))) int cloned(void) { return sink; }
static void m_preinit(void) { m_probe(); }
__attribute__((used, section(".preinit_array"))) static void (*preinit)(void) = m_preinit;
int main(void) { return picked() + m_library() + cloned() != 7 + 9 + 2; }
#endif
