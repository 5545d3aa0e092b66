/* Runs its arguments as steps, to lose blocks in processes that end in every way. */

#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/leaks/common.h"

static NOINLINE void Lose(void) {
  for (int i = 0; i < 7; ++i) Used(malloc(300)); /* NOLINT(clang-analyzer-unix.Malloc) */
}

static NOINLINE void LoseAtDepth(int depth) {
  depth == 0 ? Lose() : LoseAtDepth(depth - 1);
  Used(NULL);
}

static void ExitAtOnce(int signal) { _exit(signal == 0); }

static void ExitOnSmallStack(void) {
  const size_t bytes = getauxval(AT_MINSIGSTKSZ) + 6000;
  Check(sigaltstack(&(stack_t){malloc(bytes), 0, bytes}, NULL) == 0, "sigaltstack");
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ExitAtOnce, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
}

static void* Idle(void* nothing) {
  for (;;) pause();
  return nothing;
}

/* The children take the steps up to "parent". Returns the next step of this process. */
static char** Fork(int children, char** steps) {
  for (int i = 0; i < children; ++i) {
    if (fork() == 0) return steps;
    wait(NULL);
  }
  while (*steps != NULL && strcmp(*steps++, "parent") != 0) continue;
  return steps;
}

static void End(const char* how) {
  if (strcmp(how, "parent") == 0 || strcmp(how, "_exit") == 0) _exit(0);
  if (strcmp(how, "_Exit") == 0) _Exit(0);
  if (strcmp(how, "quick_exit") == 0) quick_exit(0);
  if (strcmp(how, "exit_group") == 0) syscall(SYS_exit_group, 0);
  if (strcmp(how, "abort") == 0) abort();
  if (strcmp(how, "raise") == 0) raise(SIGTERM);
  if (strcmp(how, "kill") == 0) kill(getpid(), SIGHUP);
  if (strcmp(how, "SIGKILL") == 0) raise(SIGKILL);
  if (strcmp(how, "handler") == 0 && signal(SIGUSR1, ExitAtOnce) != SIG_ERR) raise(SIGUSR1);
  if (strcmp(how, "small_stack") == 0) ExitOnSmallStack();
  fprintf(stderr, "no such step: %s\n", how);
  exit(2);
}

int main(int count, char** words) {
  for (char** steps = words + (count > 0); *steps != NULL;) {
    const char* step = *steps++;
    pthread_t thread;
    pid_t child;
    if (strcmp(step, "lose") == 0) {
      Lose();
    } else if (strcmp(step, "allocate") == 0) {
      free(Used(malloc(1)));
    } else if (strcmp(step, "deep") == 0) {
      LoseAtDepth(50);
    } else if (strcmp(step, "fork") == 0) {
      steps = Fork(atoi(*steps), steps + 1);
    } else if (strcmp(step, "daemon") == 0) {
      Check(daemon(1, 0) == 0, step);
    } else if (strcmp(step, "setuid") == 0) {
      Check(setgid(64123) == 0 && setuid(64123) == 0, step);
    } else if (strcmp(step, "chroot") == 0) {
      Check(chroot("root") == 0 && chdir("/") == 0, step);
    } else if (strcmp(step, "no_descriptors") == 0) {
      Check(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}) == 0, step);
      while (open("/", O_PATH | O_CLOEXEC) >= 0) continue;
    } else if (strcmp(step, "thread") == 0) {
      Check(pthread_create(&thread, NULL, Idle, NULL) == 0, step);
    } else if (strcmp(step, "sleep") == 0) {
      usleep(1000 * atoi(*steps++));
    } else if (strcmp(step, "await") == 0) {
      char path[64];
      snprintf(path, sizeof path, "tidemark.%d.json", getpid());
      while (access(path, F_OK) != 0) usleep(1000);
    } else if (strcmp(step, "exec") == 0) {
      steps[-1] = words[0];
      Check(execv(words[0], steps - 1) == 0, step);
    } else if (strcmp(step, "exec_bare") == 0) {
      Check(execle(words[0], words[0], NULL, NULL) == 0, step);
    } else if (strcmp(step, "exec_directory") == 0) {
      Check(execl("/", "/", NULL) != 0, step);
    } else if (strcmp(step, "spawn_bare") == 0) {
      Check(posix_spawn(&child, words[0], NULL, NULL, (char*[]){words[0], NULL}, NULL) == 0, step);
      wait(NULL);
    } else {
      End(step);
    }
    WipeDeadFrames();
  }
}
