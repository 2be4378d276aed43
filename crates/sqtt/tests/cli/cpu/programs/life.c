// Every way for a process to start another and to end. The arguments pick one; only m_* are marked.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define IS(name) (strcmp(how, name) == 0)

static volatile int sink;
static char *self, *how;

NOINLINE void m_leaf(void) { sink = sink + 1; }
static void leaves(int count) {
  while (count-- > 0)
    m_leaf();
}
static void rest(void) { usleep(200000); }

static pid_t split(void) { return IS("fork") ? fork() : IS("_Fork") ? _Fork() : (pid_t)syscall(SYS_fork); }

// Both sides fill several blocks at once.
NOINLINE void m_split(void) {
  if (split() == 0) {
    leaves(50000);
    _exit(0);
  }
  leaves(100000);
  wait(NULL);
}

// The parent rests before the child exists, and the child before its first marker.
NOINLINE void m_slow_child(void) {
  rest();
  if (split() == 0) {
    rest();
    m_leaf();
    _exit(0);
  }
  wait(NULL);
}

static int task(void *unused) {
  (void)unused;
  leaves(50000);
  return 0;
}
NOINLINE void m_clone(void) {
  static _Alignas(16) char stacks[2][1 << 18];
  int flags = IS("copy") ? 0 : IS("shared") ? CLONE_VM : CLONE_VM | CLONE_VFORK;
  for (int index = 0; index < 2; ++index)
    clone(task, stacks[index] + sizeof stacks[index], flags | SIGCHLD, NULL);
  leaves(50000);
  while (wait(NULL) > 0) {
  }
}

NOINLINE void m_last(void) {
  if (IS("failed-exec"))
    execl("/absent", "absent", NULL);
  rest();
  if (IS("_exit"))
    _exit(0);
  if (IS("_Exit"))
    _Exit(0);
  if (IS("quick_exit"))
    quick_exit(0);
  if (IS("exec"))
    execlp("true", "true", NULL);
  if (IS("system-call"))
    syscall(SYS_exit_group, 0);
  raise(SIGKILL);
}
// In a child, whose end `sqtt record` is not told of.
static void end(void) {
  if (fork() == 0)
    m_last();
  wait(NULL);
}

NOINLINE void m_daemon(void) {
  if (daemon(1, 0) != 0)
    abort();
  rest();
  leaves(1000);
}

// Starts this program again, with none of the environment but KEPT.
static void start(void) {
  char *arguments[] = {self, "child", "2", "3", "4", "5", "6", "7", NULL}, *environment[] = {"KEPT=yes", NULL};
  char command[4096];
  pid_t pid = 0;
  snprintf(command, sizeof command, "'%s' child 2 3 4 5 6 7", self);
  clearenv();
  putenv(environment[0]);
  if (IS("execve"))
    execve(self, arguments, environment);
  if (IS("execv"))
    execv(self, arguments);
  if (IS("execvp"))
    execvp(self, arguments);
  if (IS("execvpe"))
    execvpe(self, arguments, environment);
  if (IS("fexecve"))
    fexecve(open(self, O_RDONLY), arguments, environment);
  if (IS("execveat"))
    execveat(AT_FDCWD, self, arguments, environment, 0);
  if (IS("execl"))
    execl(self, self, "child", "2", "3", "4", "5", "6", "7", NULL);
  if (IS("execlp"))
    execlp(self, self, "child", "2", "3", "4", "5", "6", "7", NULL);
  if (IS("execle") && clearenv() == 0)
    execle(self, self, "child", "2", "3", "4", "5", "6", "7", NULL, environment);
  if (IS("posix_spawn"))
    posix_spawn(&pid, self, NULL, NULL, arguments, environment);
  if (IS("posix_spawnp"))
    posix_spawnp(&pid, self, NULL, NULL, arguments, environment);
  if (IS("system") && system(command) != 0)
    abort();
  if (IS("popen"))
    pclose(popen(command, "w"));
  wait(NULL);
  if (getenv("LD_PRELOAD"))
    abort();
}

static ucontext_t outside, fiber;
NOINLINE void m_fiber(void) { swapcontext(&fiber, &outside); }
NOINLINE void m_fibers(void) {
  static _Alignas(16) char stack[1 << 18];
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  fiber.uc_link = &outside;
  makecontext(&fiber, m_fiber, 0);
  swapcontext(&outside, &fiber);
  m_leaf();
  swapcontext(&outside, &fiber);
}

NOINLINE void m_descend(int depth) {
  if (depth > 1)
    m_descend(depth - 1);
  sink = sink + 1;
}

int main(int count, char **arguments) {
  self = arguments[0];
  how = arguments[2];
#define CASE(name, call) \
  if (strcmp(arguments[1], name) == 0) \
    call;
  CASE("split", m_split()) CASE("slow-child", m_slow_child()) CASE("clone", m_clone()) CASE("end", end())
  CASE("daemon", m_daemon()) CASE("start", start()) CASE("fibers", m_fibers()) CASE("descend", m_descend(atoi(how)))
  CASE("child", (m_leaf(), printf("%s %s\n", arguments[count - 1], getenv("KEPT"))))
}
