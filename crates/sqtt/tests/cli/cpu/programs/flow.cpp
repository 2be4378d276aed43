// Every way for control to leave a function other than returning. The argument picks one; only m_* are marked.
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <sqtt.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

extern "C" {
extern std::jmp_buf library_jump;
void library_try(void (*)());
void library_setjmp(void (*)());

static volatile int sink;
static char **arguments;

NOINLINE void m_leaf() { sink = sink + 1; }

// Exceptions
struct Guard {
  ~Guard() { m_leaf(); }
};
INLINE void m_throw() { throw 1; }
NOINLINE void m_guarded() {
  Guard guard;
  SQTT_SCOPE("guarded");
  m_throw();
}
NOINLINE void unmarked_catcher() {
  try {
    m_throw();
  } catch (int) {
  }
  m_leaf();
}
void m_exceptions() {
  SQTT_SCOPE("outer");
  try {
    m_guarded();
  } catch (int) {
    m_leaf();
  }
  unmarked_catcher();
}

// longjmp
static std::jmp_buf jump;
INLINE void m_jump() { std::longjmp(jump, sink + 1); }
NOINLINE void m_deep() { m_jump(); }
void m_longjmp() {
  if (!setjmp(jump))
    m_deep();
  if (!setjmp(jump))
    m_jump();
  m_leaf();
}

// Both, caught where there are no markers
NOINLINE void m_library_jump() { std::longjmp(library_jump, sink + 1); }
NOINLINE void m_library_throw() { m_throw(); }
void m_library() {
  library_try(m_library_throw);
  library_try(m_library_throw);
  m_leaf();
  library_setjmp(m_library_jump);
}

// Processes
NOINLINE void m_child() { m_leaf(); }
void m_fork() {
  if (fork() == 0)
    return m_child();
  wait(nullptr);
  m_leaf();
}
void m_exec() {
  if (vfork() == 0) {
    execl(arguments[0], arguments[0], "child", nullptr);
    _exit(1);
  }
  wait(nullptr);
  m_leaf();
}

// Libraries
void m_dlopen() {
  for (char **path = arguments + 2; *path; ++path) {
    void *library = dlopen(*path, RTLD_NOW | RTLD_LOCAL);
    reinterpret_cast<void (*)(void (*)())>(dlsym(library, "m_entry"))(m_leaf);
    dlclose(library);
  }
}

// Signals
static volatile std::sig_atomic_t handled;
void m_handler(int) {
  handled = handled + 1;
  m_leaf();
}
NOINLINE void m_raise() {
  raise(SIGUSR1);
  m_leaf();
}
static void handle(int signal, void (*handler)(int), int flags) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(signal, &action, nullptr);
}
void m_signal() {
  // This stack lies above the frame that the handler interrupts.
  char memory[1 << 17];
  stack_t stack = {memory, 0, sizeof memory};
  sigaltstack(&stack, nullptr);
  handle(SIGUSR1, m_handler, SA_ONSTACK);
  m_raise();
}
static void tick_every(long microseconds) {
  itimerval timer = {{0, microseconds}, {0, microseconds}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}
NOINLINE void m_spin() { sink = sink + 1; }
void m_storm() {
  long spins = 0;
  handle(SIGALRM, m_handler, 0);
  for (tick_every(100); handled < 2000; ++spins)
    m_spin();
  tick_every(0);
  std::printf("%ld %d\n", spins, handled);
}
static sigjmp_buf timeout;
static volatile std::sig_atomic_t armed;
static void time_out(int) {
  if (armed) {
    armed = 0;
    siglongjmp(timeout, 1);
  }
}
void m_timeouts() {
  handle(SIGALRM, time_out, 0);
  tick_every(100);
  for (volatile int round = 0; round < 1000; round = round + 1) {
    if (!sigsetjmp(timeout, 1))
      for (armed = 1;;)
        m_spin();
    m_leaf();
  }
  tick_every(0);
}

// Endings
void m_at_exit() { m_leaf(); }
void m_exit() {
  std::atexit(m_at_exit);
  std::exit(3);
}
void m_crash() {
  m_leaf();
  rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  *static_cast<volatile int *>(nullptr) = 0;
}
void m_kill() {
  m_leaf();
  raise(SIGKILL);
}
// Run only under `sqtt record`, which is then the parent.
void m_kill_both() {
  m_leaf();
  kill(getppid(), SIGKILL);
  raise(SIGKILL);
}
void *m_thread(void *) {
  pthread_setname_np(pthread_self(), "named late");
  pthread_exit(nullptr);
}
void m_thread_exit() {
  pthread_t thread;
  pthread_create(&thread, nullptr, m_thread, nullptr);
  pthread_join(thread, nullptr);
}

// The rest
// Called through the library, where the plugin cannot see what they do to their caller's scopes.
static void stray_exit() { sqtt_marker_exit("never opened"); }
static void stray_enter() { sqtt_marker_enter("never closed"); }
void m_markers() {
  library_try(stray_exit);
  sqtt_marker_point("here");
  sqtt_marker_data("value", 0xfffffffeu);
  for (volatile unsigned number = 7; number < 9; number = number + 1) {
    sqtt_marker_enter_id(number);
    sqtt_marker_point_id(number + 10);
    sqtt_marker_exit_id(number);
  }
  library_try(stray_enter);
}
void m_sleep() { usleep(300000); }
void m_daemon() {
  closefrom(3);
  if (chdir("/") != 0)
    std::abort();
  errno = EDOM;
  for (int i = 0; i < 100000; ++i)
    m_leaf();
  std::printf("%s\n", errno == EDOM ? "errno kept" : "errno lost");
}
void m_no_descriptors() {
  rlimit limit = {0, 0};
  setrlimit(RLIMIT_NOFILE, &limit);
  m_leaf();
}
void m_no_room() {
  rlimit limit = {100000, 100000};
  setrlimit(RLIMIT_FSIZE, &limit);
  for (int i = 0; i < 100000; ++i)
    m_leaf();
}
}

int main(int, char **argv) {
  arguments = argv;
#define CASE(name) \
  if (std::strcmp(argv[1], #name) == 0) \
    return m_##name(), 0;
  CASE(exceptions) CASE(longjmp) CASE(library) CASE(fork) CASE(exec) CASE(child) CASE(dlopen) CASE(signal) CASE(storm)
  CASE(timeouts) CASE(exit) CASE(crash) CASE(kill) CASE(kill_both) CASE(thread_exit) CASE(markers) CASE(daemon)
  CASE(no_room) CASE(sleep) CASE(no_descriptors)
  return 99;
}
