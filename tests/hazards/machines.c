// Kernels, filters and limits other than this machine's, each stood in for as closely as a process
// can do that by itself.

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "tests/hazards/scenario.h"
#include "tests/support/filters.h"

static Hidden hidden;

static void Restart(void) {
  CHECK(execl(arguments[0], arguments[0], arguments[1], "restarted", NULL) == 0);
}

// Does what MADV_DONTNEED does with pages of 64 KiB.
static void DiscardLargePages(UNUSED int signal, UNUSED siginfo_t* info, void* raw_context) {
  mcontext_t* context = &((ucontext_t*)raw_context)->uc_mcontext;
#ifdef __x86_64__
  greg_t *start = &context->gregs[REG_RDI], *bytes = &context->gregs[REG_RSI],
         *result = &context->gregs[REG_RAX];
#else
  unsigned long long *start = &context->regs[0], *bytes = &context->regs[1], *result = start;
#endif
  const bool aligned = *start % (64 * KIB) == 0;
  if (aligned) memset((void*)*start, 0, (*bytes + 64 * KIB - 1) & -(64 * KIB));
  *result = aligned ? 0 : -EINVAL;
}

SCENARIO(PurgeLargeOsPages) {
  static char* blocks[600000];
  sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = DiscardLargePages, .sa_flags = SA_SIGINFO},
            NULL);
  Deny("MADV_DONTNEED", SECCOMP_RET_TRAP);
  for (size_t i = 0; i < COUNT(blocks); ++i) blocks[i] = Filled(64, 'p');
  for (size_t i = 0; i < COUNT(blocks); ++i) {
    if (i % 2100 < 1600) free(blocks[i]);
  }
  for (size_t i = 0; i < COUNT(blocks); ++i) CHECK(i % 2100 < 1600 || AllAre(blocks[i], 64, 'p'));
  for (size_t i = 0; i < 1000; ++i) CHECK(AllAre(calloc(1, 30000), 30000, 0));
}

// Without its mem file, a process can read only what it could read by itself, as from Linux 7.1 on.
static void HideMemFile(void) {
  EnterMountNamespace();
  CHECK(mkdir("proc", 0700) == 0 && mount("/proc", "proc", NULL, MS_BIND | MS_REC, NULL) == 0);
  CHECK(mount("none", "/proc", "tmpfs", 0, NULL) == 0 && mkdir("/proc/thread-self", 0755) == 0);
  static const char* const kKept[] = {"self",
                                      "thread-self/maps",
                                      "thread-self/smaps",
                                      "thread-self/status",
                                      "thread-self/statm",
                                      "thread-self/pagemap"};
  for (size_t i = 0; i < COUNT(kKept); ++i) {
    char directory[256], target[512], link[64];
    snprintf(target, sizeof target, "%s/proc/%s", getcwd(directory, sizeof directory), kKept[i]);
    snprintf(link, sizeof link, "/proc/%s", kKept[i]);
    CHECK(symlink(target, link) == 0);
  }
}

SCENARIO(CollectWithoutForcedReads) {
  if (!Is("restarted")) {
    HideMemFile();
    Restart();
  }
  char* memory = Map(MIB);
  CHECK(mprotect(memory, MIB / 2, PROT_NONE) == 0);
  ExpectCollection();
  hidden = NewHidden();
  Store(hidden, memory + MIB / 2);
  CHECK(mprotect(memory, MIB, PROT_NONE) == 0);
  ExpectKept(hidden);
  CHECK(access(memory + MIB / 2, F_OK) == -1 && errno == EFAULT);  // It is still protected.
  CHECK(mprotect(memory, MIB, PROT_READ | PROT_WRITE) == 0);
  ExpectKept(hidden);

  char* shared = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(tidemark_roots_register(shared, MIB) == 0);
  hidden = NewHidden();
  Store(hidden, shared);
  CHECK(mprotect(shared, MIB, PROT_NONE) == 0);
  ExpectKept(hidden);
}

static void* AnswerWithoutFeatures(void* listener) {
  while (true) {
    struct seccomp_notif call = {0};
    if (ioctl((int)(intptr_t)listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) continue;
    ((struct uffdio_api*)call.data.args[2])->features = 0;
    ioctl((int)(intptr_t)listener, SECCOMP_IOCTL_NOTIF_SEND,
          &(struct seccomp_notif_resp){.id = call.id});
  }
  return NULL;
}

// As a kernel without write protection for userfaultfd does.
SCENARIO(AcceptUffdioApiWithoutFeatures) {
  Start(AnswerWithoutFeatures, (void*)(intptr_t)Intercept("UFFDIO_API"));
  ExpectCollection();
}

enum { kGuardInstall = 102 };

// The variant is the size of the block. Guards take its first, its last and one other page.
SCENARIO(KeepInBlockWithGuardRegions) {
  static char* volatile block;
  const size_t page = getpagesize(), bytes = strtoul(variant, NULL, 10) * page;
  block = memset(aligned_alloc(page, bytes), 0, bytes);
  hidden = NewHidden();
  Store(hidden, block + page);
  const size_t guarded[] = {0, 2 * page, bytes - page};
  for (size_t i = 0; i < COUNT(guarded); ++i) {
    if (madvise(block + guarded[i], page, kGuardInstall) != 0) Skip("needs Linux 6.13");
  }
  ExpectKept(hidden);
  block = NULL;
  may_leak = true;
  for (int i = 0; i < 3; ++i) {
    WipeDeadStack();
    Collect();
  }
  for (int i = 0; i < 16; ++i) memset(block = aligned_alloc(page, bytes), 0, bytes);
}

// Once it has changed user, neither a snapshot nor a child can open its pagemap.
SCENARIO(ReserveWithoutPagemap) {
  char* reservation = mmap(NULL, 4 * GIB, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(reservation != MAP_FAILED && madvise(reservation, 4 * GIB, MADV_NOHUGEPAGE) == 0);
  if (setgroups(0, NULL) != 0 || setuid(64123) != 0) Skip("needs the right to change user");
  Deny("mincore", SECCOMP_RET_KILL_PROCESS);
  hidden = NewHidden();
  Store(hidden, reservation + 3 * GIB);
  ExpectKept(hidden);
  struct rusage snapshots;
  CHECK(getrusage(RUSAGE_CHILDREN, &snapshots) == 0);
  CHECK_BELOW(snapshots.ru_minflt, GIB / 4096 / 2);
}

static void* ChurnBigBlocks(UNUSED void* nothing) {
  for (int i = 0; i < 100 || FewerCyclesThan(5); ++i) {
    void* volatile block = malloc((size_t)(5 + i % 20) * MIB);
    free(block);
    if (i % 10 == 9) Nap();
  }
  return NULL;
}

// Such a filter may be there from the start, as under systemd, or come later.
SCENARIO(RunUnderFilterThatKills) {
  if (!Is("restarted")) {
    Collect();
    static const char* const kOptional[] = {"sched_yield", "sched_setaffinity", "getcpu",
                                            "mincore"};
    for (size_t i = 0; i < COUNT(kOptional); ++i) Deny(kOptional[i], SECCOMP_RET_KILL_PROCESS);
    if (Is("from_start")) Restart();
  }
  StartCycles();
  pthread_t threads[4];
  for (size_t i = 0; i < COUNT(threads); ++i) threads[i] = Start(ChurnBigBlocks, NULL);
  for (size_t i = 0; i < COUNT(threads); ++i) Join(threads[i]);
  StopCycles();
  ExpectCollection();
}

static void StandInForCgroups(void) {
  EnterMountNamespace();
  CHECK(mount("none", "/sys/fs/cgroup", "tmpfs", 0, NULL) == 0);
  CHECK(mkdir("/sys/fs/cgroup/memory", 0700) == 0 && mkdir("/sys/fs/cgroup/cpu", 0700) == 0);
}

// For whichever version of cgroups the process is in.
static void SetCgroupFile(const char* controller, const char* name, const char* text) {
  char path[64];
  snprintf(path, sizeof path, "/sys/fs/cgroup/%s", name);
  WriteText(path, text);
  snprintf(path, sizeof path, "/sys/fs/cgroup/%s/%s", controller, name);
  WriteText(path, text);
}

SCENARIO(CollectWithinCpuQuota) {
  if (!Is("restarted")) {
    StandInForCgroups();
    SetCgroupFile("cpu", "cpu.max", "50000 100000\n");
    Restart();
  }
  ExpectCollection();
  CHECK(Status("Threads") == 2);  // This one and the collector's, which has no helpers.
}

// Others in the cgroup have used nearly all that it may: from the start, or once a snapshot runs.
SCENARIO(RunShortOfHeadroom) {
  StandInForCgroups();
  SetCgroupFile("memory", "memory.high", "1000000000\n");
  Witness* witness = NewWitness();
  StartCycles();
  if (Is("later")) {
    MakeBallast(500000);
    const pid_t snapshot = CatchSnapshot();
    SetCgroupFile("memory", "memory.current", "999000000\n");
    AWAIT(kill(snapshot, 0) != 0);
  } else {
    SetCgroupFile("memory", "memory.current", "999000000\n");
  }
  AwaitCycles(2);
  Deny("clone_process", SECCOMP_RET_KILL_PROCESS);
  AwaitCycles(2);
  StopCycles();
  ExpectCollection();
  FreeWitness(witness);
}

// Our threads narrow their affinity for a moment, to leave a core, and then widen it again.
SCENARIO(ForbidAffinityWhileAThreadMoves) {
  cpu_set_t all, seen;
  CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
  pid_t threads[64];
  size_t count = 0;
  DIR* tasks = opendir("/proc/self/task");
  for (const struct dirent* task = NULL; count < COUNT(threads) && (task = readdir(tasks));) {
    if (*task->d_name != '.') threads[count++] = (pid_t)strtol(task->d_name, NULL, 10);
  }
  closedir(tasks);
  CHECK(count > 0);
  seen = all;
  const int64_t end = Now() + SECOND;
  for (size_t look = 0; CPU_EQUAL(&seen, &all) && Now() < end; ++look) {
    for (int i = 0; i < 100; ++i) CHECK(malloc(256) != NULL);
    CHECK(sched_getaffinity(threads[look % count], sizeof seen, &seen) == 0);
  }
  Deny("sched_setaffinity", SECCOMP_RET_KILL_PROCESS);
  ExpectCollection();
}
