// jemalloc's extended API. Size classes differ between allocators, so these print what a caller can
// rely on, to be compared with what jemalloc prints.

#include <jemalloc/jemalloc.h>

#include "tests/hazards/scenario.h"

#pragma weak dallocx
#pragma weak mallctl
#pragma weak mallocx
#pragma weak nallocx
#pragma weak rallocx
#pragma weak sallocx
#pragma weak sdallocx
#pragma weak xallocx

#define SHOW(holds) printf(" %s:%d", #holds, (int)(holds))

static uint32_t Random(uint32_t bound) {
  static uint64_t state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return (uint32_t)(state >> 33) % bound;
}

typedef struct {
  size_t bytes, alignment;
  int flags;
  bool zeroed;
} Request;

static Request RandomRequest(void) {
  const int shift = Random(3) == 0 ? (int)Random(22) : 0;
  const uint32_t magnitude = Random(20) == 0 ? Random(24) : Random(17);
  Request request = {1 + Random(1U << magnitude), (size_t)1 << shift, MALLOCX_LG_ALIGN(shift),
                     Random(2) == 0};
  if (request.zeroed) request.flags |= MALLOCX_ZERO;
  if (Random(4) == 0) request.flags |= MALLOCX_TCACHE_NONE;
  return request;
}

// Returns the usable size, having filled it.
static size_t ShowBlock(char* block, Request request, size_t kept) {
  CHECK(block != NULL);
  const size_t usable = sallocx(block, 0);
  if (kept > usable) kept = usable;
  SHOW(usable >= request.bytes);
  SHOW(usable == nallocx(request.bytes, request.flags));
  SHOW(usable == malloc_usable_size(block));
  SHOW((uintptr_t)block % request.alignment == 0);
  SHOW(AllAre(block, kept < request.bytes ? kept : request.bytes, 'j'));
  SHOW(!request.zeroed || AllAre(block + kept, usable - kept, 0));
  memset(block, 'j', usable);
  return usable;
}

SCENARIO(ShowExtendedApi) {
  for (int round = 0; round < 600; ++round) {
    Request request = RandomRequest();
    printf("\nmallocx(%zu, %#x)", request.bytes, request.flags);
    char* block = mallocx(request.bytes, request.flags);
    size_t usable = ShowBlock(block, request, 0);
    for (uint32_t left = Random(4); left > 0; --left) {
      request = RandomRequest();
      printf("\nrallocx(%zu, %#x)", request.bytes, request.flags);
      block = rallocx(block, request.bytes, request.flags);
      usable = ShowBlock(block, request, usable);
    }
    SHOW(xallocx(block, usable, 0, request.flags) == usable);
    if (round % 3 == 0) {
      const size_t resized = xallocx(block, usable + 1, 0, request.flags);
      SHOW(resized >= usable);
      SHOW(resized == sallocx(block, 0));
      SHOW(AllAre(block, usable, 'j'));
      dallocx(block, request.flags);
    } else if (round % 3 == 1) {
      sdallocx(block, request.bytes, request.flags);
    } else {
      free(block);
    }
  }
  char* block = Filled(100, 'j');
  SHOW(nallocx(SIZE_MAX, 0) == 0);
  SHOW(nallocx(1, MALLOCX_LG_ALIGN(63)) == 0);
  SHOW(mallocx(SIZE_MAX, 0) == NULL);
  SHOW(mallocx(SIZE_MAX, MALLOCX_ZERO) == NULL);
  SHOW(mallocx(1, MALLOCX_LG_ALIGN(63)) == NULL);
  SHOW(rallocx(block, SIZE_MAX, 0) == NULL);
  SHOW(xallocx(block, SIZE_MAX, 0, 0) == sallocx(block, 0));
  SHOW(AllAre(block, 100, 'j'));
  free(block);
}

static size_t Statistic(const char* name) {
  uint64_t epoch = 1;
  size_t value = 0, size = sizeof value;
  CHECK(mallctl("epoch", &epoch, &size, &epoch, size) == 0);
  CHECK(mallctl(name, &value, &size, NULL, 0) == 0);
  return value;
}

SCENARIO(ShowMallctl) {
  const size_t before = Statistic("stats.allocated");
  void* block = Filled(32 * MIB, 1);
  // A measurement that was slow is reused for a while.
  AWAIT(Statistic("stats.allocated") >= before + 32 * MIB);
  SHOW(Statistic("stats.allocated") < before + 41 * MIB);
  SHOW(Statistic("stats.active") >= Statistic("stats.allocated"));
  SHOW(Statistic("stats.resident") >= Statistic("stats.active"));
  SHOW(Statistic("stats.mapped") >= Statistic("stats.active"));
  free(block);
  AWAIT(Statistic("stats.allocated") < before + MIB);
  size_t value = 0, size = sizeof value, too_small = 1;
  SHOW(mallctl("arena.4096.purge", NULL, NULL, NULL, 0));
  SHOW(mallctl("no.such.name", &value, &size, NULL, 0));
  SHOW(mallctl("stats.allocated", NULL, NULL, &value, size));
  SHOW(mallctl("stats.allocated", &value, &too_small, NULL, 0));
  SHOW(mallctl("stats.allocated", NULL, NULL, NULL, 0));
}
