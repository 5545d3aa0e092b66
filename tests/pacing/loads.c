// usage: loads NAME. Programs that leave it to the collector to decide when cycles run.

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <tidemark.h>
#include <unistd.h>

enum { kMiB = 1 << 20 };

static tidemark_region* region;
static atomic_long finalized;

static void Finalize(void* block, void* data) {
  (void)block;
  free(data);
  ++finalized;
}

static void FinalizeSlowly(void* block, void* data) {
  usleep(50);
  Finalize(block, data);
}

static void FinalizeWithBreaks(void* block, void* data) {
  if (finalized % 5000 == 0) usleep(25000);
  Finalize(block, data);
}

// Prints the most finalizers that were yet to run.
static void OutrunFinalizers(long count, size_t bytes, void (*finalize)(void*, void*)) {
  long most = 0;
  for (long made = 1; made <= count; ++made) {
    tidemark_finalizer_register(tidemark_alloc_leaf(region, bytes), finalize, NULL);
    if (made - finalized > most) most = made - finalized;
  }
  printf("%ld\n", most);
}

static void SlowFinalizers(void) { OutrunFinalizers(15000, 16000, FinalizeSlowly); }
static void FinalizersWithBreaks(void) { OutrunFinalizers(800000, 1000, FinalizeWithBreaks); }

// It never rests, so that no cycle runs for that reason.
static void FinalizersThatFree(void) {
  for (int made = 0; finalized == 0; ++made, usleep(1000)) {
    tidemark_finalizer_register(tidemark_alloc(region, 8000), Finalize,
                                made < 100 ? malloc(kMiB) : NULL);
  }
}

static void CloseFile(void* block, void* data) {
  (void)data;
  close(*(int*)block);
}

static void FilesLeftToFinalizers(void) {
  if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}) != 0) abort();
  for (int opened = 0; opened < 5000; ++opened) {
    int* file = tidemark_alloc_leaf(region, sizeof *file);
    if ((*file = dup(STDERR_FILENO)) < 0) abort();
    tidemark_finalizer_register(file, CloseFile, NULL);
  }
}

static void FilesBesideOthersInUse(void) {
  while (dup(STDERR_FILENO) < 900) {
  }
  FilesLeftToFinalizers();
}

static void OwnedElsewhere(void) {
  tidemark_stats stats = {0};
  for (int made = 0; stats.reclaimed_bytes == 0; ++made, usleep(1000)) {
    tidemark_block_owns(tidemark_alloc(region, 16), made < 100 ? kMiB : 1);
    tidemark_stats_get(&stats, sizeof stats);
  }
}

static void NothingLive(void) {
  for (int made = 0; made < kMiB; ++made) tidemark_alloc(region, 100);
}

static void PrintPeakMib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_maxrss >> 10);
}

// Keeps 32 MiB, and replaces it so that every span gets survivors.
static void ScatteredSurvivors(void) {
  enum { kKept = kMiB / 4, kBytes = 120 };
  long** kept = tidemark_alloc(region, kKept * sizeof *kept);
  for (long made = 0; made < 64L * kKept; ++made) {
    long* block = tidemark_alloc(region, kBytes);
    if (made >= kKept && made % 16 != 0) continue;
    const long index = made < kKept ? made : made / 16 * 7919 % kKept;
    if (kept[index] != NULL && *kept[index] != index + 1) abort();
    *block = index + 1;
    kept[index] = block;
  }
  PrintPeakMib();
}

// Each region has one small block, in a span whose other OS pages were never touched.
static void BarelyUsedSpans(void) {
  enum { kRegions = 1000 };
  static void* volatile kept[kRegions + 1];
  kept[kRegions] = memset(tidemark_alloc(region, 2L * kMiB), 1, 2L * kMiB);  // Too much for a stop.
  for (int i = 0; i < kRegions; ++i) {
    kept[i] = tidemark_alloc(tidemark_region_register("small", 0, 0), 16);
    *(char*)kept[i] = 1;
  }
  PrintPeakMib();
  for (int i = 0; i < 3; ++i) tidemark_collect();
  PrintPeakMib();
}

static void OneCycle(void) {}

int main(int count, char** arguments) {
  const struct {
    const char* name;
    void (*run)(void);
  } loads[] = {{"slow_finalizers", SlowFinalizers},
               {"finalizers_that_free", FinalizersThatFree},
               {"owned_elsewhere", OwnedElsewhere},
               {"nothing_live", NothingLive},
               {"scattered_survivors", ScatteredSurvivors},
               {"barely_used_spans", BarelyUsedSpans},
               {"one_cycle", OneCycle},
               {"files_left_to_finalizers", FilesLeftToFinalizers},
               {"files_beside_others_in_use", FilesBesideOthersInUse},
               {"finalizers_with_breaks", FinalizersWithBreaks}};
  region = tidemark_region_register("loads", 0, 0);
  for (size_t i = 0; count == 2 && i < sizeof loads / sizeof *loads; ++i) {
    if (strcmp(arguments[1], loads[i].name) != 0) continue;
    loads[i].run();
    tidemark_collect();  // A cycle that the load has seen at work may not be in the log yet.
    return 0;
  }
  return 2;
}
