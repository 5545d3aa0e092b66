// Stacks that the program supplies: small, guarded, or inside another stack.

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>

#include "tests/hazards/scenario.h"

enum { kPaint = 0x5a, kInnerStackBytes = 256 * 1024, kAutoDisarm = 1U << 31 };

static Hidden hidden;
static atomic_int stage;

static void AwaitRelease(UNUSED int signal) {
  stage = 1;
  AWAIT(stage == 2);
}

static void HandleOnSignalStack(int signal, void (*handler)(int), int flags) {
  CHECK(sigaction(signal,
                  &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK | flags},
                  NULL) == 0);
}

static void* WaitOnStack(void* signal_stack) {
  if (signal_stack == NULL) {
    AwaitRelease(0);
    return NULL;
  }
  // The kernel then does not say that the thread is on a signal stack.
  CHECK(sigaltstack(&(stack_t){signal_stack, (int)kAutoDisarm, kInnerStackBytes}, NULL) == 0);
  HandleOnSignalStack(SIGUSR1, AwaitRelease, 0);
  raise(SIGUSR1);
  return NULL;
}

static pthread_t StartOn(void* stack, size_t bytes, void* (*run)(void*)) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  CHECK(pthread_attr_setstack(&attributes, stack, bytes) == 0 &&
        pthread_create(&thread, &attributes, run, NULL) == 0);
  return thread;
}

static void CollectThrice(void) {
  for (int i = 0; i < 3; ++i) Collect();
}

// This frame lies below the inner stack.
static NOINLINE void HoldBelow(char* stack) {
  void* volatile held = NULL;
  hidden = NewHidden();
  Store(hidden, (void*)&held);
  if (Is("switched")) {
    may_leak = true;  // A report may guess that this frame is dead. Reclaiming may not.
    CallOnStack(CollectThrice, stack + kInnerStackBytes);
  } else {
    const pthread_t thread =
        Is("thread") ? StartOn(stack, kInnerStackBytes, WaitOnStack) : Start(WaitOnStack, stack);
    AWAIT(stage == 1);
    ExpectKept(hidden);
    stage = 2;
    Join(thread);
  }
  FreeWitness(held);
}

static void* NestStack(UNUSED void* nothing) {
  _Alignas(64) char stack[kInnerStackBytes] = {0};
  HoldBelow(stack);
  return NULL;
}

SCENARIO(NestStackInMainThread) { NestStack(NULL); }
SCENARIO(NestStackInOtherThread) { Join(Start(NestStack, NULL)); }

static void AllocateAndFree(void) { free(Filled(100, 's')); }

// What lies above the top of each is readable at first, and then a guard page.
SCENARIO(SwitchBetweenGuardedStacks) {
  enum { kBytes = 128 * 1024, kCount = 8 };
  char* stacks = Map((size_t)(kCount + 1) * kBytes);
  for (size_t i = kCount; i-- > 0;) {
    CHECK(mprotect(stacks + i * kBytes, getpagesize(), PROT_NONE) == 0);
    CallOnStack(AllocateAndFree, stacks + (i + 1) * kBytes);
  }
}

static _Thread_local volatile char large_thread_local[24 * KIB];

static void* AllocateAndCollect(UNUSED void* nothing) {
  large_thread_local[0] = 1;
  AllocateAndFree();
  Collect();
  return NULL;
}

// Thread-local storage takes part of this stack. On aarch64 it lies above the thread's descriptor.
SCENARIO(SupplyThreadStack) {
  enum { kBeside = 128 * 1024 };
  const size_t bytes = sizeof large_thread_local + 128 * KIB;
  char* memory = memset(Map(bytes + 2 * kBeside), kPaint, bytes + 2 * kBeside);
  hidden = NewHidden();
  Store(hidden, memory + kBeside - sizeof(void*));
  Join(StartOn(memory + kBeside, bytes, AllocateAndCollect));
  ExpectKept(hidden);
  CHECK(AllAre(memory, kBeside - sizeof(void*), kPaint) &&
        AllAre(memory + kBeside + bytes, kBeside, kPaint));
}

static void* DoNothing(UNUSED void* nothing) { return NULL; }

// The thread ends with less of its stack left than the library would like to wipe.
SCENARIO(EndOnGuardedStack) {
  const size_t bytes = sizeof large_thread_local + 128 * KIB;
  char* stack = Map(bytes);
  Collect();
  CHECK(mprotect(stack, 108 * KIB / getpagesize() * getpagesize(), PROT_NONE) == 0);
  Join(StartOn(stack, bytes, DoNothing));
}

static struct {
  char below[16 * KIB];
  _Alignas(64) char stack[8 * KIB];
} small;

static void PaintSmallStack(void) { memset(&small, kPaint, sizeof small); }

// A first allocation from a place has the unwinder learn its rules.
static void SpinAndAllocate(void) {
  free(malloc(100));
  while (FewerCyclesThan(5)) {
  }
}

static void* RunSmallFiber(UNUSED void* nothing) {
  static ucontext_t caller, fiber;
  free(malloc(100));
  PaintSmallStack();
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = small.stack, .ss_size = 2 * KIB};
  fiber.uc_link = &caller;
  makecontext(&fiber, SpinAndAllocate, 0);
  StartCycles();
  swapcontext(&caller, &fiber);
  StopCycles();
  CHECK(AllAre(small.below, sizeof small.below, kPaint));
  return NULL;
}

static void RunSmallFiberForTimer(UNUSED union sigval nothing) {
  RunSmallFiber(NULL);
  stage = 1;
}

SCENARIO(RunOnSmallFiber) {
  if (Is("main")) RunSmallFiber(NULL);
  if (Is("thread")) Join(Start(RunSmallFiber, NULL));
  if (!Is("timer")) return;
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                           .sigev_notify_function = RunSmallFiberForTimer};
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
        timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL) == 0);
  AWAIT(stage == 1);
}

static void ExpectSignalStack(const void* start, size_t bytes, int flags) {
  stack_t stack;
  CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == start && stack.ss_size == bytes &&
        stack.ss_flags == flags);
}

static jmp_buf after_handler;

// It leaves no room for another signal's frame.
static void FillSignalStack(UNUSED int signal) {
  volatile char* rest = __builtin_alloca((char*)__builtin_frame_address(0) - small.stack - KIB);
  rest[0] = 1;
  for (const int64_t end = Now() + 10 * MILLISECOND; Now() < end;) {
  }
  if (Is("longjmp")) longjmp(after_handler, 1);
}

SCENARIO(UseSmallSignalStack) {
  const size_t bytes = Is("unused") ? 2 * KIB : sizeof small.stack;
  if (bytes > 2 * KIB && (size_t)sysconf(_SC_MINSIGSTKSZ) > bytes - 2 * KIB)
    Skip("needs smaller signal frames");
  PaintSmallStack();
  HandleOnSignalStack(SIGUSR1, FillSignalStack, SA_NODEFER);
  if (sigaltstack(&(stack_t){.ss_sp = small.stack, .ss_size = bytes}, NULL) != 0)
    Skip("needs a kernel that takes a small signal stack");
  StartCycles();
  for (volatile int i = 0; i < 5; ++i) {
    if (!Is("unused") && setjmp(after_handler) == 0) raise(SIGUSR1);
    AwaitCycles(1);
  }
  StopCycles();
  ExpectSignalStack(small.stack, bytes, 0);
  CHECK(AllAre(small.below, sizeof small.below, kPaint));
  ExpectCollection();
}

static NOINLINE void GiveLocalArray(void) {
  char array[32 * KIB];
  CHECK(sigaltstack(&(stack_t){.ss_sp = array, .ss_size = sizeof array}, NULL) == 0);
}

static NOINLINE void CollectBelowPaint(void) {
  char painted[64 * KIB];
  memset(painted, kPaint, sizeof painted);
  CollectThrice();
  CHECK(AllAre(painted, sizeof painted, kPaint));
}

SCENARIO(LeaveDeadFrameAsSignalStack) {
  GiveLocalArray();
  CollectBelowPaint();
}

static char* volatile handlers_frame;

static void CollectInHandler(UNUSED int signal) {
  handlers_frame = __builtin_frame_address(0);
  CollectThrice();
}

static NOINLINE void HoldAndRaise(void) {
  Witness* volatile witness = NewWitness();
  WipeDeadStack();
  raise(SIGUSR1);
  FreeWitness(witness);
}

// Coroutines that switch away inside a handler each need their frame to stay where they put it.
SCENARIO(HandleOnLocalArrayThatDisarms) {
  char array[64 * KIB];
  CHECK(sigaltstack(&(stack_t){array, (int)kAutoDisarm, sizeof array}, NULL) == 0);
  HandleOnSignalStack(SIGUSR1, CollectInHandler, 0);
  HoldAndRaise();
  CHECK((uintptr_t)handlers_frame - (uintptr_t)array < sizeof array);
  CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}

static void HoldInHandler(UNUSED int signal) {
  ExpectSignalStack(NULL, 0, SS_DISABLE);
  Witness* volatile witness = NewWitness();
  AwaitCycles(3);
  FreeWitness(witness);
}

// A handler that asks for a signal stack, on a thread that has none.
SCENARIO(HaveNoSignalStack) {
  ExpectSignalStack(NULL, 0, SS_DISABLE);
  CHECK(sigaltstack(&(stack_t){.ss_sp = Map(MIB), .ss_size = MIB}, NULL) == 0);
  CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
  HandleOnSignalStack(SIGUSR1, HoldInHandler, 0);
  StartCycles();
  raise(SIGUSR1);
  StopCycles();
  RunSmallFiber(NULL);
}

static ucontext_t in_handler, elsewhere;

static void SwitchAway(UNUSED int signal) {
  char deep[400 * KIB];
  memset(deep, kPaint, sizeof deep);
  swapcontext(&in_handler, &elsewhere);
  CHECK(AllAre(deep, sizeof deep, kPaint));
}

static void CollectAndReturn(void) {
  CollectThrice();
  setcontext(&in_handler);
}

// With no signal stack anywhere, such a handler is an ordinary function on the thread's stack.
SCENARIO(AskForSignalStackInVain) {
  HandleOnSignalStack(SIGUSR1, SwitchAway, 0);
  struct sigaction action;
  CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && (action.sa_flags & SA_ONSTACK) != 0);
  getcontext(&elsewhere);
  elsewhere.uc_stack = (stack_t){.ss_sp = Map(MIB), .ss_size = MIB};
  makecontext(&elsewhere, CollectAndReturn, 0);
  raise(SIGUSR1);
}

static void JumpOut(UNUSED int signal) { _longjmp(after_handler, 1); }

static void Scribble(UNUSED int signal) {
  char frame[KIB];
  memset(frame, kPaint, sizeof frame);
}

// The timer's frames land on the signal stack just as the jump leaves it.
SCENARIO(JumpBetweenTimerSignals) {
  CHECK(sigaltstack(&(stack_t){.ss_sp = Map(MIB), .ss_size = 28000}, NULL) == 0);
  HandleOnSignalStack(SIGUSR1, JumpOut, SA_NODEFER);
  HandleOnSignalStack(SIGALRM, Scribble, 0);
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL) == 0);
  for (volatile int i = 0; i < 300000; ++i) {
    if (_setjmp(after_handler) == 0) raise(SIGUSR1);
  }
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
}

static void* JumpOutAndBlock(void* barrier) {
  CHECK(sigaltstack(&(stack_t){.ss_sp = Map(MIB), .ss_size = 16 * KIB}, NULL) == 0);
  HandleOnSignalStack(SIGUSR1, JumpOut, SA_NODEFER);
  if (_setjmp(after_handler) == 0) raise(SIGUSR1);
  pthread_barrier_wait(barrier);
  pthread_barrier_wait(barrier);
  return NULL;
}

// setgid waits for every thread to take the signal that the handler had blocked.
SCENARIO(JumpOffSmallSignalStack) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, 2);
  const pthread_t thread = Start(JumpOutAndBlock, &barrier);
  pthread_barrier_wait(&barrier);
  CHECK(setgid(getgid()) == 0);
  ExpectCollection();
  pthread_barrier_wait(&barrier);
  Join(thread);
}

static char* volatile request;

static void* HoldRequest(UNUSED void* nothing) {
  char text[4 * KIB];
  request = memset(text, kPaint, sizeof text);
  AwaitRelease(0);
  return NULL;
}

static void Finalize(UNUSED void* block, UNUSED void* data) {}

// The variant is the size of the other thread's stack in KiB. glibc would reuse one that fits.
SCENARIO(ReadOtherThreadsStackInChild) {
  static void* volatile finalized;
  if (region != NULL)
    CHECK(tidemark_finalizer_register(finalized = malloc(1), Finalize, NULL) == 0);
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, atoi(variant) * KIB);
  CHECK(pthread_create(&thread, &attributes, HoldRequest, NULL) == 0);
  AWAIT(stage == 1);
  const pid_t child = fork();
  if (child == 0) {
    may_leak = true;
    Collect();
    _exit(!AllAre(request, 4 * KIB, kPaint));
  }
  AwaitSuccess(child);
  stage = 2;
  Join(thread);
}
