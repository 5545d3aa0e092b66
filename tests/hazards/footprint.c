// How much memory the process takes, and what happens when it may take no more.

#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/hazards/scenario.h"

typedef struct Link {
  struct Link* next;
} Link;

// Allocates until malloc fails or `wanted` is reached, and returns the bytes.
static size_t Grow(Link** list, size_t block_bytes, size_t wanted, bool touch) {
  size_t bytes = 0;
  for (Link* block; bytes < wanted && (block = malloc(block_bytes)) != NULL; bytes += block_bytes) {
    if (touch) memset(block, 1, block_bytes);
    block->next = *list;
    *list = block;
  }
  return bytes;
}

static void FreeAll(Link** list) {
  while (*list != NULL) {
    Link* block = *list;
    *list = block->next;
    free(block);
  }
}

// For a process that was started with a limit of 512 MiB.
SCENARIO(FillLimitAndRecover) {
  static const size_t kBlockBytes[] = {30000, 15 * MIB, 250 * KIB, 1000 * KIB};
  // Each cycle reads all that is allocated.
  for (size_t i = 0; i < (region != NULL ? 2 : COUNT(kBlockBytes)); ++i) {
    Link* list = NULL;
    errno = 0;
    const size_t bytes = Grow(&list, kBlockBytes[i], GIB, /*touch=*/false);
    CHECK(errno == ENOMEM);
    CHECK_BELOW(512 * MIB - bytes, 128 * MIB);
    if (scans_leaks && i == 0) TryCollect();
    FreeAll(&list);
  }
  ExpectCollection();
}

// A cgroup refuses nothing: it kills the process whose resident memory passes the limit.
SCENARIO(StayResidentWithinLimit) {
  static const size_t kBlockBytes[] = {500, 60 * KIB, 5 * MIB};
  for (size_t i = 0; i < COUNT(kBlockBytes); ++i) {
    Link* list = NULL;
    CHECK(Grow(&list, kBlockBytes[i], 100 * MIB, /*touch=*/true) >= 100 * MIB);
    FreeAll(&list);
  }
  CHECK_BELOW(Status("VmHWM"), 120 * MIB);
}

// The limit is a stand-in, in files that only this process sees.
SCENARIO(CollectWithinCgroupLimit) {
  EnterMountNamespace();
  CHECK(mount("none", "/sys/fs/cgroup", "tmpfs", 0, NULL) == 0);
  CHECK(mkdir("/sys/fs/cgroup/memory", 0700) == 0);
  WriteText("/sys/fs/cgroup/memory.max", "167772160\n");
  WriteText("/sys/fs/cgroup/memory/memory.limit_in_bytes", "167772160\n");
  Link* list = NULL;
  CHECK(Grow(&list, 1000, 100 * MIB, /*touch=*/true) >= 100 * MIB);
  for (size_t dropped = 0; dropped < 300 * MIB; dropped += 1000) Filled(1000, 2);
  CHECK_BELOW(Status("VmHWM"), 160 * MIB);
  FreeAll(&list);
}

static pthread_barrier_t barrier;

static void* AllocateALittle(void* wait) {
  void* blocks[8];
  for (size_t i = 0; i < COUNT(blocks); ++i) blocks[i] = Filled(16 << i, 't');
  for (int i = 0; wait != NULL && i < 2; ++i) pthread_barrier_wait(&barrier);
  for (size_t i = 0; i < COUNT(blocks); ++i) {
    CHECK(AllAre(blocks[i], 16 << i, 't'));
    free(blocks[i]);
  }
  return NULL;
}

SCENARIO(StartIdleThreads) {
  static pthread_t threads[500];
  pthread_barrier_init(&barrier, NULL, COUNT(threads) + 1);
  for (size_t i = 0; i < COUNT(threads); ++i) threads[i] = Start(AllocateALittle, &barrier);
  pthread_barrier_wait(&barrier);
  ExpectCollection();
  CHECK_BELOW(Status("VmHWM"), 80 * MIB);
  pthread_barrier_wait(&barrier);
  for (size_t i = 0; i < COUNT(threads); ++i) Join(threads[i]);
}

SCENARIO(StartShortThreads) {
  pthread_t threads[20];
  for (size_t started = 0; started < 20000; started += COUNT(threads)) {
    for (size_t i = 0; i < COUNT(threads); ++i) threads[i] = Start(AllocateALittle, NULL);
    for (size_t i = 0; i < COUNT(threads); ++i) Join(threads[i]);
  }
  CHECK_BELOW(Status("VmHWM"), 30 * MIB);
}

SCENARIO(FreeAndGoIdle) {
  Link* list = NULL;
  for (size_t bytes = 64; bytes <= 512; bytes *= 2) Grow(&list, bytes, GIB / 4, /*touch=*/false);
  CHECK(Status("VmRSS") >= GIB);
  FreeAll(&list);
  for (int i = 0; i < 20 && Status("VmRSS") >= GIB / 5; ++i) usleep(100000);
  CHECK_BELOW(Status("VmRSS"), GIB / 5);
}

enum { kBatches = 200, kBatchBlocks = 2000 };
static int batches[2];

static void* Consume(UNUSED void* nothing) {
  for (Link* _Atomic* batch; read(batches[0], &batch, sizeof batch) > 0;) {
    Link* list = *batch;
    FreeAll(&list);
    *batch = NULL;
  }
  return NULL;
}

// 300 MiB pass through, 6 MiB at a time.
SCENARIO(ProduceAndConsume) {
  static Link* _Atomic in_flight[4];
  CHECK(pipe(batches) == 0);
  const pthread_t consumer = Start(Consume, NULL);
  for (size_t i = 0; i < kBatches; ++i) {
    Link* _Atomic* batch = &in_flight[i % COUNT(in_flight)];
    AWAIT(*batch == NULL);
    Link* list = NULL;
    for (size_t j = 0; j < kBatchBlocks; ++j) Grow(&list, 16 + j * 37 % 1500, 1, /*touch=*/false);
    *batch = list;
    CHECK(write(batches[1], &batch, sizeof batch) > 0);
    if (i % 50 == 0) Collect();
  }
  close(batches[1]);
  Join(consumer);
  CHECK_BELOW(Status("VmHWM"), 48 * MIB);
}

SCENARIO(CallocAndTouchLittle) {
  char* table = calloc(4, GIB);
  CHECK(table != NULL);
  for (size_t at = 0; at < 4 * GIB; at += 16 * MIB) CHECK(table[at]++ == 0);
  ExpectCollection();
  CHECK_BELOW(Status("VmHWM"), 32 * MIB);
  free(table);
}

// Time is linear if the bytes that move are: no clock is needed.
SCENARIO(GrowByRealloc) {
  const size_t step = 64 * KIB, final = Is("") ? GIB : 64 * MIB;
  char* buffer = NULL;
  size_t moved_bytes = 0;
  for (size_t bytes = 0; bytes < final; bytes += step) {
    const uintptr_t before = (uintptr_t)buffer;
    buffer = realloc(buffer, bytes + step);
    CHECK(buffer != NULL);
    if ((uintptr_t)buffer != before) moved_bytes += bytes;
    buffer[bytes] = (char)(bytes / step);
    // A neighbour, so that it cannot always grow in place.
    static Link* neighbours;
    if (bytes % (16 * MIB) == 0) Grow(&neighbours, 5 * MIB, 1, /*touch=*/false);
  }
  for (size_t at = 0; at < final; at += step) CHECK(buffer[at] == (char)(at / step));
  CHECK_BELOW(moved_bytes, 12 * final);
  free(buffer);
}

static size_t CountMappings(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  CHECK(maps != NULL);
  size_t lines = 0;
  for (int c; (c = getc(maps)) != EOF;) lines += c == '\n';
  fclose(maps);
  return lines;
}

SCENARIO(TouchLargeBlocksLittle) {
  const size_t mappings = CountMappings();
  static char* blocks[200];
  for (size_t i = 0; i < COUNT(blocks); ++i) {
    blocks[i] = i % 2 == 0 ? malloc(8 * MIB) : realloc(malloc(100), 5 * MIB);
    blocks[i][3 * MIB] = 1;
  }
  CHECK_BELOW(CountMappings(), mappings + 20);
  for (size_t mib = 8; mib < 300; ++mib) {
    blocks[0] = realloc(blocks[0], (mib + 1) * MIB);
    blocks[0][mib * MIB] = 1;
  }
  CHECK_BELOW(Status("VmHWM"), 32 * MIB);
}

static void* UseEverySizeAndSleep(UNUSED void* nothing) {
  for (size_t bytes = 16; bytes <= 256 * KIB; bytes += bytes / 6) free(Filled(bytes, 1));
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return NULL;
}

SCENARIO(TrimSleepingThreads) {
  static pthread_t threads[100];
  pthread_barrier_init(&barrier, NULL, COUNT(threads) + 1);
  for (size_t i = 0; i < COUNT(threads); ++i) threads[i] = Start(UseEverySizeAndSleep, NULL);
  pthread_barrier_wait(&barrier);
  CHECK_BELOW(Status("VmRSS"), 90 * MIB);
  malloc_trim(0);
  CHECK_BELOW(Status("VmRSS"), 30 * MIB);
  pthread_barrier_wait(&barrier);
  for (size_t i = 0; i < COUNT(threads); ++i) Join(threads[i]);
}

// A scan must know that the blocks in the returned pages are free, although their tags are gone.
SCENARIO(TrimInsideSpans) {
  static void* blocks[100000];
  for (size_t i = 0; i < COUNT(blocks); ++i) blocks[i] = Filled(600, 'k');
  for (size_t i = 0; i < COUNT(blocks); ++i) {
    if (i % 50 == 0) continue;
    free(blocks[i]);
    blocks[i] = NULL;
  }
  malloc_trim(0);
  CHECK_BELOW(Status("VmRSS"), 36 * MIB);
  ExpectCollection();
  ExpectCollection();
  for (size_t i = 0; i < COUNT(blocks); ++i) {
    if (blocks[i] == NULL) blocks[i] = Filled(600, 'k');
  }
  ExpectCollection();
  for (size_t i = 0; i < COUNT(blocks); ++i) CHECK(AllAre(blocks[i], 600, 'k'));
}

// vm.max_map_count is 65,530 by default, and a mapping for each hole would make 6,000 here.
SCENARIO(FreeAlternatePages) {
  static const size_t kBlockBytes[] = {4 * KIB, 200 * KIB, 1000 * KIB};
  static void* blocks[4000];
  for (size_t kind = 0; kind < COUNT(kBlockBytes); ++kind) {
    for (size_t i = 0; i < COUNT(blocks); ++i) {
      blocks[i] = malloc(kBlockBytes[kind]);
      CHECK(blocks[i] != NULL);
    }
    for (size_t i = 0; i < COUNT(blocks); i += 2) free(blocks[i]);
    malloc_trim(0);
    CHECK_BELOW(CountMappings(), 600);
    for (size_t i = 1; i < COUNT(blocks); i += 2) free(blocks[i]);
  }
}

// Marking either takes no memory in proportion to it, and a quadratic way would never end.
static void ExpectCheapMarking(void) {
  const size_t before = Status("VmHWM");
  CHECK(tidemark_collect() == 0 || tidemark_collect() == 0);
  tidemark_stats stats;
  CHECK(tidemark_stats_get(&stats, sizeof stats) == 0);
  CHECK(stats.reclaimed_bytes == 0 && stats.live_bytes >= 760 * MIB);
  CHECK_BELOW(Status("VmHWM"), before + 64 * MIB);
  CHECK_BELOW(Status("VmHWM"), stats.live_bytes + 128 * MIB);
}

SCENARIO(MarkLongList) {
  static Link* list;
  const size_t nodes = 50000000;
  CHECK(Grow(&list, sizeof(Link), nodes * sizeof(Link), /*touch=*/false) == nodes * sizeof(Link));
  ExpectCheapMarking();
}

SCENARIO(MarkHugeArray) {
  enum { kTargets = 1 << 22 };
  static void** volatile array;
  void** slots = array = malloc(GIB);
  CHECK(slots != NULL);
  for (size_t i = 0; i < kTargets; ++i) slots[i] = malloc(8);
  for (size_t i = kTargets; i < GIB / sizeof(void*); ++i) slots[i] = slots[i % kTargets];
  ExpectCheapMarking();
  free(array);
}

SCENARIO(CallocBesideFreedBlocks) {
  static const size_t kFreedAndKept[][2] = {
      {5 * MIB, 30 * MIB}, {300 * KIB, 4 * MIB}, {16, 256 * KIB}};
  for (size_t i = 0; i < COUNT(kFreedAndKept); ++i) {
    for (size_t kept = 0; kept < 200 * MIB; kept += kFreedAndKept[i][1]) {
      free(Filled(kFreedAndKept[i][0], 'f'));
      const char* block = calloc(1, kFreedAndKept[i][1]);
      CHECK(block != NULL && AllAre(block, 4 * KIB, 0));
    }
    CHECK_BELOW(Status("VmRSS"), 40 * MIB);
  }
}

SCENARIO(KeepBlocksThatFillHalfASpan) {
  enum { kBlocks = 300, kKeptBytes = 270000 };
  for (int i = 0; i < kBlocks; ++i) {
    void* full = Filled(MIB, 'f');
    if (Is("reused")) free(full);
    const char* kept = Is("reused") ? Filled(kKeptBytes, 'f') : realloc(full, kKeptBytes);
    CHECK(AllAre(kept, kKeptBytes, 'f'));
  }
  CHECK_BELOW(Status("VmRSS"), (size_t)kBlocks * kKeptBytes + 25 * MIB);
}

static pthread_barrier_t all_have_grown;

static void* GrowAndEnd(void* list) {
  Grow(list, 512, 2 * MIB, /*touch=*/true);
  pthread_barrier_wait(&all_have_grown);
  return NULL;
}

SCENARIO(FreeForManyThreadsThatHaveEnded) {
  enum { kThreads = 100 };
  Link* lists[kThreads] = {NULL};
  pthread_t threads[kThreads];
  pthread_barrier_init(&all_have_grown, NULL, kThreads);
  for (int i = 0; i < kThreads; ++i) threads[i] = Start(GrowAndEnd, &lists[i]);
  for (int i = 0; i < kThreads; ++i) Join(threads[i]);
  for (int i = 0; i < kThreads; ++i) FreeAll(&lists[i]);
  CHECK_BELOW(Status("VmRSS"), 80 * MIB);
}

// MADV_COLLAPSE does at once what the kernel would do within minutes.
SCENARIO(TrimBetweenSurvivorsOnHugePages) {
  enum { kCollapse = 25, kRounds = 50 };
  Link *passing = NULL, *kept[kRounds] = {NULL};
  for (int i = 0; i < kRounds; ++i) {
    Grow(&passing, 512, 2 * MIB, /*touch=*/true);
    Grow(&kept[i], 64, 64 * KIB, /*touch=*/true);
  }
  FreeAll(&passing);
  malloc_trim(0);
  for (int i = 0; i < kRounds; ++i)
    madvise((char*)kept[i] - (uintptr_t)kept[i] % (2 * MIB), 2 * MIB, kCollapse);
  CHECK_BELOW(Status("VmRSS"), 30 * MIB);
}

SCENARIO(FreeProtectedBlock) {
  for (int i = 0; i < 3; ++i) {
    void* block = aligned_alloc(64 * KIB, MIB);
    CHECK(mprotect(memset(block, 1, MIB), MIB, PROT_READ) == 0);
    free(Is("shrunk") ? realloc(block, 300 * KIB) : block);
  }
}
