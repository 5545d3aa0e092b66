/* usage: scenarios NAME [PLUGIN]. Each call of Scan writes scan.json. */

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/leaks/common.h"
#include "tidemark.h"

#define Scan() (WipeDeadFrames(), Check(tidemark_report_write("scan.json") == 0, "scan"))

static volatile uintptr_t words[4];
static __thread void* volatile in_tls;
static char** rest_of_arguments;
static pthread_barrier_t all_set;

static NOINLINE void HoldInMapping(int advice, int protection) {
  void** mapping = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mapping[100] = malloc(50);
  Check(madvise(mapping, 4096, advice) == 0 && mprotect(mapping, 4096, protection) == 0, "mapping");
}

static NOINLINE void GiveAwaySignalStack(void) {
  stack_t signal_stack = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  Check(sigaltstack(&signal_stack, NULL) == 0, "sigaltstack");
  explicit_bzero(&signal_stack, sizeof signal_stack);
}

static void* WaitWithSignalStack(void* unused) {
  GiveAwaySignalStack();
  WipeDeadFrames();
  pthread_barrier_wait(&all_set);
  pause();
  return unused;
}

static NOINLINE void HoldInOddPlaces(void) {
  words[0] = (uintptr_t)Used(malloc(64)) + 33;
  words[1] = (uintptr_t)Used(malloc(64)) + 64;
  Used(malloc(64)); /* neighbour */
  words[2] = (uintptr_t)malloc(64) | 0xabcdULL << 48 | 1;
  words[3] = (uintptr_t)Used(malloc(2 << 20)) + (2 << 20);
  in_tls = malloc(10);
  int ends[2];
  struct epoll_event event = {EPOLLIN, {.ptr = malloc(20)}};
  Check(pipe(ends) == 0 && epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event) == 0,
        "epoll");
  pthread_barrier_init(&all_set, NULL, 3);
  for (int i = 0; i < 2; ++i) {
    pthread_t thread;
    Check(pthread_create(&thread, NULL, WaitWithSignalStack, NULL) == 0, "pthread_create");
  }
  pthread_barrier_wait(&all_set);
  HoldInMapping(MADV_NORMAL, PROT_READ);
  HoldInMapping(MADV_NORMAL, PROT_NONE);
  HoldInMapping(MADV_DONTFORK, PROT_READ | PROT_WRITE);
  HoldInMapping(MADV_WIPEONFORK, PROT_READ | PROT_WRITE);
  Check(tidemark_pin(malloc(30)) == 0, "pin");
  void** managed = tidemark_alloc(tidemark_region_register("holder", 0, 0), 8);
  *managed = malloc(40);
  Check(tidemark_pin(managed) == 0, "pin");
}

static void OddPlaces(void) {
  HoldInOddPlaces();
  Scan();
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static NOINLINE void Descend(int levels, size_t scratch_bytes) {
  Used(alloca(scratch_bytes));
  if (levels == 0) {
    Used(malloc(11)); /* deep */
  } else {
    Descend(levels - 1, scratch_bytes * 3 % 500); /* descending */
  }
  Used(NULL);
}

/* Whoever calls, it reaches malloc at the same depth, and leaves older frames in its scratch space.
 */
static NOINLINE void LeakAtDepth(const char* depth) {
  Used(alloca((char*)__builtin_frame_address(0) - depth));
  Used(malloc(13));
}

static NOINLINE void CallFromLargeFrame(const char* depth) {
  char large[1024];
  LeakAtDepth(depth); /* large frame */
  Used(large);
}

static NOINLINE void CallFromSmallFrame(const char* depth) {
  LeakAtDepth(depth); /* small frame */
  Used(NULL);
}

static void LeakInHandler(int signal) {
  Used(malloc(signal)); /* NOLINT(bugprone-signal-handler): in a handler */
}

static NOINLINE void Raise(void) {
  raise(SIGUSR1); /* raising */
  Used(NULL);
}

static void Stacks(void) {
  for (volatile size_t i = 0; i < 100; ++i) Descend(20, i);
  void (*volatile const callers[])(const char*) = {CallFromLargeFrame, CallFromSmallFrame};
  for (volatile size_t i = 0; i < 10; ++i)
    callers[i % 2]((const char*)__builtin_frame_address(0) - 4096);
  signal(SIGUSR1, LeakInHandler);
  for (volatile int i = 0; i < 3; ++i) Raise();
  for (volatile int i = 0; i < 2; ++i) {
    void* plugin = dlopen(rest_of_arguments[0], RTLD_NOW);
    Check(plugin != NULL, "dlopen");
    ((void (*)(void))dlsym(plugin, "LeakInPlugin"))();
    dlclose(plugin);
  }
  Scan();
}

static NOINLINE void LoseInRegion(void) {
  tidemark_region* region = tidemark_region_register("requests", 0, 0);
  tidemark_region_enter(region);
  for (int i = 0; i < 5000; ++i) {
    Used(malloc(1000)); /* lost in a region */
    free(Used(malloc(500)));
    Used(tidemark_alloc(region, 100));
  }
  Used(malloc(5 << 20)); /* large in a region */
  tidemark_region_enter(NULL);
}

static void Region(void) {
  LoseInRegion();
  WipeDeadFrames();
}

static volatile struct __attribute__((packed, aligned(8))) {
  char before;
  void** block;
} packed;

static NOINLINE void KnownLeak(void) {
  void** block = malloc(300); /* suppressed */
  *block = strdup("what hangs from a suppressed block");
  Used(block);
}

static NOINLINE void HideAndLose(void) {
  words[0] = ~(uintptr_t)malloc(70); /* hidden */
  packed.block = malloc(80);         /* unaligned */
  *packed.block = malloc(90);        /* behind unaligned */
  Used(malloc(100));                 /* lost */
  KnownLeak();
}

static NOINLINE void FreeHidden(void) { free((void*)~words[0]); }

static void Reclaim(void) {
  for (volatile int round = 0; round < 2; ++round) {
    HideAndLose();
    Scan();
    if (round == 0) {
      Check(rename("scan.json", "first.json") == 0, "rename");
      FreeHidden();
    }
  }
  Scan();
  FreeHidden();
}

static void Family(void) {
  Check(chdir("/") == 0, "chdir");
  if (fork() == 0) {
    Used(malloc(1)); /* in the child */
    WipeDeadFrames();
    exit(0);
  }
  wait(NULL);
  execl("/proc/self/exe", "scenarios", "region", NULL);
}

int main(int count, char** arguments) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kScenarios[] = {{"odd_places", OddPlaces},
                    {"stacks", Stacks},
                    {"region", Region},
                    {"reclaim", Reclaim},
                    {"family", Family}};
  rest_of_arguments = arguments + 2;
  for (size_t i = 0; count > 1 && i < sizeof kScenarios / sizeof *kScenarios; ++i) {
    if (strcmp(arguments[1], kScenarios[i].name) != 0) continue;
    kScenarios[i].run();
    return 0;
  }
  return 2;
}
