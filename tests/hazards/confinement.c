// What daemons and sandboxes do to their own process.

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "tests/hazards/scenario.h"
#include "tests/support/filters.h"

enum { kOtherUser = 64123 };

// Runs `change` between two collections, with a witness that only protected memory holds.
static void CollectAround(void (*change)(void)) {
  Witness** page = Map(4096);
  *page = NewWitness();
  CHECK(mprotect(page, 4096, PROT_NONE) == 0);
  ExpectCollection();
  change();
  ExpectCollection();
  CHECK(mprotect(page, 4096, PROT_READ) == 0);
  FreeWitness(*page);
}

static void CloseAndReuseDescriptors(void) {
  CHECK(close_range(3, ~0U, 0) == 0);
  // The program's files take the numbers that any of the library's would have had.
  for (int expected = 3; expected < 20; ++expected) CHECK(memfd_create("own", 0) == expected);
  for (int i = 0; i < 3; ++i) Collect();
  for (int file = 3; file < 20; ++file) {
    struct stat status;
    CHECK(fstat(file, &status) == 0 && status.st_size == 0 && close(file) == 0);
  }
}

static int CountDescriptors(void) {
  int count = 0;
  for (int file = 3; file < 1024; ++file) count += fcntl(file, F_GETFD) >= 0;
  return count;
}

SCENARIO(CloseEveryDescriptor) {
  Collect();
  CHECK(CountDescriptors() == 0);
  CollectAround(CloseAndReuseDescriptors);
}

// Neither the library's threads nor a snapshot may hold the other end open.
SCENARIO(SeeEndOfPipeAtOnce) {
  StartCycles();
  for (int ends[2]; FewerCyclesThan(10);) {
    char byte = 0;
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    Nap();
    CHECK(close(ends[1]) == 0 && read(ends[0], &byte, 1) == 0 && close(ends[0]) == 0);
  }
  StopCycles();
}

static void Daemonise(void) {
  CHECK(daemon(/*nochdir=*/1, /*noclose=*/1) == 0);
  alarm(60);  // It has left the group that the test would kill.
  CHECK(close_range(3, ~0U, 0) == 0);
}

SCENARIO(BecomeDaemon) {
  CollectAround(Daemonise);
  printf("daemon");
}

static void BecomeOtherUser(void) {
  if (setgroups(0, NULL) != 0 || setgid(kOtherUser) != 0 || setuid(kOtherUser) != 0) {
    Skip("needs the right to change user");
  }
}

// A child must open /proc anew, which the kernel no longer lets it do in full.
static void BecomeOtherUserAndFork(void) {
  BecomeOtherUser();
  const pid_t child = fork();
  if (child == 0) return;
  AwaitSuccess(child);
  _exit(0);
}

// As setpriv does. The calling thread alone has the capability for the second change.
static void KeepCapabilitiesAcrossSetuid(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct sets[2];
  CHECK(prctl(PR_SET_KEEPCAPS, 1) == 0 && syscall(SYS_capget, &header, sets) == 0);
  if (geteuid() != 0 || setresuid(kOtherUser, kOtherUser, kOtherUser) != 0) {
    Skip("needs the right to change user");
  }
  CHECK(syscall(SYS_capset, &header, sets) == 0);
  CHECK(setresgid(kOtherUser, kOtherUser, kOtherUser) == 0 && getegid() == kOtherUser);
}

static void BecomeUndumpable(void) { CHECK(prctl(PR_SET_DUMPABLE, 0) == 0); }

SCENARIO(DropPrivileges) {
  CollectAround(Is("setuid")            ? BecomeOtherUser
                : Is("setuid_and_fork") ? BecomeOtherUserAndFork
                : Is("keep_capability") ? KeepCapabilitiesAcrossSetuid
                                        : BecomeUndumpable);
}

static void ChangeRoot(void) {
  if (chroot(".") == 0) return;
  EnterMountNamespace();
  CHECK(chroot(".") == 0);
}

SCENARIO(Chroot) { CollectAround(ChangeRoot); }

// The kernel refuses both to a process with threads.
static void UnshareAndSetns(void) {
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) {
    CHECK(errno != EINVAL);
    Skip("needs the right to make a user namespace");
  }
  const int mounts = open("/proc/self/ns/mnt", O_RDONLY), here = open(".", O_PATH);
  CHECK(setns(mounts, CLONE_NEWNS) == 0 && fchdir(here) == 0);
}

SCENARIO(ChangeNamespaces) { CollectAround(UnshareAndSetns); }

static atomic_int finalizer_stage;

static void ForkInFinalizer(UNUSED void* block, UNUSED void* data) {
  finalizer_stage = 1;
  usleep(20000);
  const pid_t child = fork();
  if (child == 0) _exit(0);
  AwaitSuccess(child);
  finalizer_stage = 2;
}

// The call waits for the finalizer's thread to end, and the finalizer needs the library meanwhile.
SCENARIO(UnshareDuringFinalizer) {
  for (int i = 0; i < 2; ++i) {
    finalizer_stage = 0;
    CHECK(tidemark_finalizer_register(malloc(1), ForkInFinalizer, NULL) == 0);
    WipeDeadStack();
    StartCycles();
    AWAIT(finalizer_stage != 0);
    if (unshare(CLONE_FS) != 0) Skip("needs unshare");
    AWAIT(finalizer_stage == 2);
    StopCycles();
  }
}

// After this call the kernel starts no thread, and the first child is the namespace's init: were
// that a snapshot, every later fork would fail.
SCENARIO(UnsharePids) {
  Witness* witness = NewWitness();
  ExpectCollection();
  if (unshare(CLONE_NEWPID) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0) {
    CHECK(errno != EINVAL);
    Skip("needs the right to make a pid namespace");
  }
  TryCollect();
  const pid_t child = fork();
  if (child == 0) {
    CHECK(getpid() == 1);
    TryCollect();
  } else {
    AwaitSuccess(child);
  }
  FreeWitness(witness);
  if (child == 0) _exit(0);
}

static void NameForbiddenCall(UNUSED int signal, siginfo_t* info, UNUSED void* context) {
  Fail(__FILE__, __LINE__, "system call %d is not allowed", info->si_syscall);
}

static void* blocks[4000];
static pthread_barrier_t barrier;

static void* FreeBlocksOnceFiltered(UNUSED void* nothing) {
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  for (size_t i = 0; i < COUNT(blocks); ++i) free(realloc(blocks[i], i));
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return NULL;
}

SCENARIO(AllowOnlyCallsOfGlibcMalloc) {
  // The last two are for the verdict.
  static const unsigned kCalls[] = {SYS_brk,   SYS_mmap,      SYS_munmap,   SYS_mremap,
                                    SYS_futex, SYS_madvise,   SYS_mprotect, SYS_getrandom,
                                    SYS_write, SYS_exit_group};
  CHECK(Status("Threads") == 1 && CountDescriptors() == 0 && Status("SigCgt") == 0);
  sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = NameForbiddenCall, .sa_flags = SA_SIGINFO},
            NULL);
  pthread_barrier_init(&barrier, NULL, 2);
  Start(FreeBlocksOnceFiltered, NULL);
  pthread_barrier_wait(&barrier);
  AllowOnly(kCalls, COUNT(kCalls));
  for (size_t i = 0; i < COUNT(blocks); ++i) blocks[i] = calloc(1, (size_t)16 << (i % 18));
  pthread_barrier_wait(&barrier);
  void* buffer = NULL;
  for (size_t bytes = 1; bytes <= 256 * MIB; bytes *= 2) {
    buffer = realloc(buffer, bytes);
    CHECK(buffer != NULL);
    free(calloc(1, bytes));
    free(aligned_alloc(bytes, bytes));
  }
  free(buffer);
  pthread_barrier_wait(&barrier);
  malloc_trim(0);
}
