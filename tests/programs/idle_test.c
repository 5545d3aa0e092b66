/* A process that goes idle gives its garbage back unasked, and then wakes no thread. */

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tidemark.h"

enum { kBlocks = 100000, kBlockBytes = 2000 };

static void* volatile blocks[kBlocks];

static long ResidentMiB(void) {
  long pages = 0;
  FILE* file = fopen("/proc/self/statm", "r");
  if (fscanf(file, "%*d %ld", &pages) != 1) pages = -1;
  fclose(file);
  return pages * getpagesize() >> 20;
}

static long WakeUpsOfOtherThreads(void) {
  struct rusage process, thread;
  getrusage(RUSAGE_SELF, &process);
  getrusage(1 /* RUSAGE_THREAD */, &thread);
  return process.ru_nvcsw - thread.ru_nvcsw;
}

int main(void) {
  tidemark_region* region = tidemark_region_register("idle", 0, 0);
  for (int i = 0; i < kBlocks; ++i)
    blocks[i] = memset(tidemark_alloc(region, kBlockBytes), 1, kBlockBytes);
  const long busy_mib = ResidentMiB();
  for (int i = 0; i < kBlocks; ++i) blocks[i] = NULL;

  for (int tries = 0; tries < 60; ++tries) {
    const long wake_ups = WakeUpsOfOtherThreads();
    usleep(1200000);
    const long idle_mib = ResidentMiB();
    if (idle_mib > busy_mib / 8 || WakeUpsOfOtherThreads() != wake_ups) continue;
    printf("%ld MiB when busy, %ld when idle\n", busy_mib, idle_mib);
    return 0;
  }
  printf("still %ld of %ld MiB, or still at work\n", ResidentMiB(), busy_mib);
  return 1;
}
