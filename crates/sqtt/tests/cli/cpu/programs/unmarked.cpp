// Compiled without the plugin, like a system library that calls back into a program.
#include <csetjmp>

extern "C" {
std::jmp_buf library_jump;

void library_try(void (*callback)()) {
  try {
    callback();
  } catch (int) {
  }
}

void library_setjmp(void (*callback)()) {
  if (!setjmp(library_jump))
    callback();
}
}
