// What the recording of stacks must put up with.

#include <dlfcn.h>
#include <libunwind.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include "tests/hazards/scenario.h"
#include "tests/support/filters.h"

#define QUOTE(name) #name
#define NAME_OF(macro) QUOTE(macro)
#define FIND(function) ((__typeof__(&(function)))Symbol(libunwind, NAME_OF(function)))

static void* libunwind;
static atomic_bool done;

// The copy that the library uses too.
static void OpenLibunwind(void) {
  libunwind = dlopen("libunwind-" NAME_OF(UNW_TARGET) ".so.8", RTLD_NOW);
  CHECK(libunwind != NULL);
}

static void* Unwind(void* repeats) {
  int (*const begin)(unw_cursor_t*, unw_context_t*) = FIND(unw_init_local);
  int (*const step)(unw_cursor_t*) = FIND(unw_step);
  do {
    ucontext_t context;
    unw_cursor_t cursor;
    CHECK(getcontext(&context) == 0 && begin(&cursor, (unw_context_t*)&context) == 0);
    CHECK(step(&cursor) > 0);
    while (step(&cursor) > 0) {
    }
  } while (repeats != NULL && !done);
  return NULL;
}

SCENARIO(UnwindBesideOwnFiles) {
  int files[32];
  for (size_t i = 0; i < COUNT(files); ++i) files[i] = memfd_create("own", 0);
  OpenLibunwind();
  Unwind(NULL);
  for (size_t i = 0; i < COUNT(files); ++i) CHECK(lseek(files[i], 0, SEEK_END) == 0);
  ExpectCollection();
}

SCENARIO(ForkWhileUnwinding) {
  OpenLibunwind();
  // It then takes a lock at every step.
  FIND(unw_set_caching_policy)
  (*(unw_addr_space_t*)Symbol(libunwind, NAME_OF(unw_local_addr_space)), UNW_CACHE_NONE);
  pthread_t unwinders[3];
  for (size_t i = 0; i < COUNT(unwinders); ++i) unwinders[i] = Start(Unwind, &done);
  for (int i = 0; i < 500; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(malloc(9) == NULL);
    AwaitSuccess(child);
  }
  done = true;
  for (size_t i = 0; i < COUNT(unwinders); ++i) Join(unwinders[i]);
}

// Fibers that are made by returning from a signal handler. Each begins with a stale signal frame,
// which points into its maker's stack.
enum { kFiberBytes = 64 * 1024 };
static sigjmp_buf in_main, in_maker, in_made;
static sigjmp_buf* volatile being_made;
static char* fiber_stacks;

static NOINLINE void Switch(sigjmp_buf from, sigjmp_buf to) {
  if (sigsetjmp(from, 0) == 0) siglongjmp(to, 1);
}

// Later calls must not overwrite the frames that the signal interrupts.
static NOINLINE int RaiseFarDown(void) {
  volatile char room[8000] = {0};
  return raise(SIGUSR1) + room[0];
}

static void MakeFiber(sigjmp_buf* fiber, char* stack) {
  stack_t old;
  being_made = fiber;
  CHECK(sigaltstack(&(stack_t){stack, 0, kFiberBytes}, &old) == 0 && RaiseFarDown() == 0 &&
        sigaltstack(&old, NULL) == 0);
}

static void BecomeFiber(UNUSED int signal) {
  if (sigsetjmp(*being_made, 0) == 0) return;
  if (being_made == &in_maker) {
    MakeFiber(&in_made, fiber_stacks);
    Switch(in_maker, in_main);
  }
  for (;; Switch(in_made, in_main)) free(malloc(10));
}

SCENARIO(AllocateOnFiberWhoseMakerIsGone) {
  fiber_stacks = Map(2 * (size_t)kFiberBytes);
  const struct sigaction action = {.sa_handler = BecomeFiber, .sa_flags = SA_ONSTACK};
  CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
  MakeFiber(&in_maker, fiber_stacks + kFiberBytes);
  Switch(in_main, in_maker);
  Switch(in_main, in_made);
  CHECK(munmap(fiber_stacks + kFiberBytes, kFiberBytes) == 0);
  Switch(in_main, in_made);
  ExpectCollection();
}

static atomic_int signals;

static void AllocateInHandler(UNUSED int signal) {
  free(malloc(32));  // NOLINT(bugprone-signal-handler): it never interrupts malloc.
  ++signals;
}

SCENARIO(AllocateInHandlerThatInterruptsMmap) {
  free(malloc(32));
  signal(SIGALRM, AllocateInHandler);
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL) == 0);
  while (signals < 3000) CHECK(munmap(Map(4096), 4096) == 0);
  signal(SIGALRM, SIG_IGN);
  ExpectCollection();
}

SCENARIO(AllocateInPluginUnderNewFilter) {
  void* (*allocate)(size_t) = Symbol(Load("libplugin.so", RTLD_LOCAL), "PluginAllocate");
  Deny("newfstatat", SECCOMP_RET_KILL_PROCESS);
  free(allocate(10));
  CHECK(write(STDOUT_FILENO, "alive", 5) == 5);
  pause();
}
