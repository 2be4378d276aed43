// A shared library, built several times with a different NAME.
static volatile int sink;

static void NAME(void) { sink += 1; }

__attribute__((constructor)) static void m_load(void) { NAME(); }

void m_entry(void (*callback)(void)) {
  NAME();
  callback();
}
