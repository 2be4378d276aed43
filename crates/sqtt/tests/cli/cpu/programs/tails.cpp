// Recursion that needs no stack once it is optimised. The arguments pick a kind and a depth; only m_* are marked.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sqtt.h>

#define NOINLINE __attribute__((noinline))

extern "C" {
static volatile long sink;

long m_self(long n) {
  sink = n;
  return n ? m_self(n - 1) : 7;
}

long m_accumulates(long n) {
  sink = n;
  return n ? n + m_accumulates(n - 1) : 0;
}

long m_odd(long n);
NOINLINE long m_even(long n) { return n ? m_odd(n - 1) : 1; }
NOINLINE long m_odd(long n) { return n ? m_even(n - 1) : 0; }

// Too many arguments for a sibling call, so only a loop will do.
long m_wide(long n, long a, long b, long c, long d, long e, long f, long g) {
  sink = a;
  return n ? m_wide(n - 1, b, c, d, e, f, g, a) : g;
}
long wide(long n) { return m_wide(n, sink, 2, 3, 4, 5, 6, 7); }

long m_handler(long n);
long (*volatile next_handler)(long) = m_handler;
long m_handler(long n) { return n ? next_handler(n - 1) : 3; }

long m_pong(long n);
long m_ping(long n) { return n ? m_pong(n - 1) : 9; }

long scoped(long n) {
  SQTT_SCOPE("scoped");
  sink = n;
  if (!n)
    return 5;
  return scoped(n - 1);
}

// Only the optimiser can tell that the load may go ahead of the call.
static const long weights[] = {3, 1, 4, 1};
long m_hidden(long n) {
  auto rest = [&] { return m_hidden(n - 1); };
  return n ? rest() + weights[n % 4] : 0;
}

long m_outer(long n) { return next_handler(n); }
}

int main(int, char **arguments) {
#define KIND(name) \
  if (std::strcmp(arguments[1], #name) == 0) \
    std::printf("%ld\n", name(std::atol(arguments[2])));
  KIND(m_self) KIND(m_accumulates) KIND(m_even) KIND(wide) KIND(m_handler) KIND(m_ping) KIND(scoped) KIND(m_hidden) KIND(m_outer)
}
