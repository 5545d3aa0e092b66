// What belongs to the program, and must be as it would be without the library.

#include <grp.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>

#include "tests/hazards/scenario.h"

static atomic_int count;
static atomic_bool done;

static void Tick(UNUSED union sigval value) { ++count; }

// glibc's thread waits for signal 32, which it has blocked. It allocates at each tick.
SCENARIO(RunTimerThread) {
  timer_t timer;
  CHECK(
      timer_create(CLOCK_MONOTONIC,
                   &(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = Tick},
                   &timer) == 0);
  CHECK(timer_settime(timer, 0, &(struct itimerspec){{0, 100000}, {0, 100000}}, NULL) == 0);
  AWAIT(count > 100);
  CHECK(timer_delete(timer) == 0);
}

SCENARIO(KeepInternalSignalsBlocked) {
  const uint64_t internal = UINT64_C(3) << 31;
  uint64_t after = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &internal, NULL, sizeof internal);
  free(Filled(100, 0));
  syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &internal, &after, sizeof after);
  CHECK(after == internal);
}

SCENARIO(NeverAnswerStops) {
  const uint64_t stop_signal = UINT64_C(1) << 32;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &stop_signal, NULL, sizeof stop_signal);
  tidemark_stats stats;
  CHECK(!TryCollect() && tidemark_stats_get(&stats, sizeof stats) == 0);
  CHECK(stats.cancelled_cycles != 0 && stats.pause_max_us == 0);
  _exit(0);
}

// As daemons do: the title may take all from the first argument to the end of the last variable.
SCENARIO(SetTitle) {
  char** last = environ;
  while (last[1] != NULL) ++last;
  const size_t room = *last + strlen(*last) - arguments[0];
  CHECK_BELOW(room, MIB);
  CHECK(scans_leaks == (getenv("TIDEMARK_OWNER") != NULL) || region != NULL);
  environ = NULL;
  memset(arguments[0], 0, room);
  strcpy(arguments[0], "server: master");
  ExpectCollection();
}

static void* TurnRdtscOff(UNUSED void* nothing) {
  if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) != 0) Skip("needs PR_SET_TSC");
  for (int i = 0; i < 3 || FewerCyclesThan(5); ++i) {
    free(Filled(40 * MIB, 't'));  // Purging looks at the time.
    CHECK(usleep(100) == 0);
  }
  prctl(PR_SET_TSC, PR_TSC_ENABLE);
  return NULL;
}

SCENARIO(RunWithoutRdtsc) {
  StartCycles();
  Join(Start(TurnRdtscOff, NULL));
  StopCycles();
}

static volatile bool is_child;

static void ForkAndWait(UNUSED int signal) {
  const int saved = errno;
  const pid_t child = fork();
  if (child == 0 && Is("exit")) _exit(0);
  is_child = child == 0;
  if (!is_child) AwaitSuccess(child);
  ++count;
  errno = saved;
}

// The handler interrupts malloc, often inside a lock. With "return", the child goes on from there.
SCENARIO(ForkInSignalHandler) {
  static void* volatile blocks[64];
  may_leak = true;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = ForkAndWait, .sa_flags = SA_RESTART}, NULL);
  for (int forks = 0; forks < 30 && !is_child; ++forks) {
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 100 + 7 * forks}}, NULL) == 0);
    for (size_t i = 0; count == forks; ++i) {
      free(blocks[i % COUNT(blocks)]);
      blocks[i % COUNT(blocks)] = malloc(i % 4 == 0 ? 100 : 300000);
    }
  }
  ExpectCollection();
  if (is_child) _exit(0);
}

static void* KeepForking(UNUSED void* nothing) {
  while (!done) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    AwaitSuccess(child);
  }
  return NULL;
}

// Its capabilities differ from those of the library's threads, so these are retired for each call.
SCENARIO(ForkBesideInitgroups) {
  struct {
    uint32_t version, thread;
  } header = {0x20080522, 0};
  uint32_t sets[6];
  if (geteuid() != 0) Skip("needs the right to change groups");
  CHECK(initgroups("root", 0) == 0);
  const pthread_t forker = Start(KeepForking, NULL);
  for (int i = 0; i < 100; ++i) {
    CHECK(syscall(SYS_capget, &header, sets) == 0);
    sets[0] ^= 1;  // CAP_CHOWN, among the effective ones.
    CHECK(syscall(SYS_capset, &header, sets) == 0 && initgroups("root", 0) == 0);
  }
  done = true;
  Join(forker);
}

static int IsInRegion(UNUSED void* nothing) {
  return tidemark_region_enter(NULL) == region ? -7 : 0;
}

SCENARIO(InheritRegionInC11Thread) {
  thrd_t thread;
  int result = 0;
  CHECK(thrd_create(&thread, IsInRegion, NULL) == thrd_success &&
        thrd_join(thread, &result) == thrd_success);
  CHECK(result == -7);
}

static void* PrintLast(void* main_thread) {
  Join((pthread_t)main_thread);
  printf("last thread");  // Only exit flushes it.
  return NULL;
}

SCENARIO(EndMainThreadWithoutProc) {
  if (!Is("restarted")) {
    EnterMountNamespace();
    CHECK(mount("none", "/proc", "tmpfs", 0, NULL) == 0);
    CHECK(execl(arguments[0], arguments[0], arguments[1], "restarted", NULL) == 0);
  }
  Start(PrintLast, (void*)pthread_self());
  pthread_exit(NULL);
}

static char *stack_start, *stack_end;

static void CheckOrderAndStack(UNUSED int signal, siginfo_t* info, UNUSED void* context) {
  const char* frame = __builtin_frame_address(0);
  CHECK(info->si_value.sival_int == count++ && frame > stack_start && frame < stack_end);
}

static void* SleepUntilDone(UNUSED void* nothing) {
  stack_end = __builtin_frame_address(0);
  stack_start = stack_end - MIB;
  while (!done) usleep(100000);
  return NULL;
}

// Signals that come during a stop are handled in their order, on the thread's own stack.
SCENARIO(QueueSignalsDuringStops) {
  sigaction(SIGRTMIN,
            &(struct sigaction){.sa_sigaction = CheckOrderAndStack, .sa_flags = SA_SIGINFO}, NULL);
  const pthread_t sleeper = Start(SleepUntilDone, NULL);
  AWAIT(*(char* volatile*)&stack_start != NULL);
  StartCycles();
  for (int sent = 0; FewerCyclesThan(40);) {
    for (int i = 0; i < 3; ++i)
      CHECK(pthread_sigqueue(sleeper, SIGRTMIN, (union sigval){.sival_int = sent++}) == 0);
    for (const int64_t end = Now() + 30 * SECOND; count < sent - 30;) CHECK(Now() < end);
  }
  StopCycles();
  done = true;
  Join(sleeper);
}
