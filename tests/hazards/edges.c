// Requests at the edges of the malloc family, bad frees, and glibc's statistics.

#include <malloc.h>

#include "tests/hazards/scenario.h"

#define SHOW(call, alignment) (errno = 0, Show(#call, call, alignment, value))

static void Show(const char* call, void* block, size_t alignment, size_t value) {
  const int error = errno;
  printf("%s with %#zx: ", call, value);
  if (block == NULL) {
    printf("null, errno %d\n", error);
  } else {
    puts((uintptr_t)block % alignment == 0 ? "aligned" : "misaligned");
  }
  free(block);
}

static void* PosixMemalign(size_t alignment, size_t bytes) {
  void* block = NULL;
  errno = posix_memalign(&block, alignment, bytes);
  return block;
}

// Prints what happens, to be compared with what glibc prints.
SCENARIO(ShowExtremeRequests) {
  static const size_t kSizes[] = {
      0, SIZE_MAX, SIZE_MAX - 7, SIZE_MAX - 4095, PTRDIFF_MAX, (size_t)PTRDIFF_MAX + 1, GIB << 20};
  char* kept = Filled(100, 'k');
  for (size_t i = 0; i < COUNT(kSizes); ++i) {
    const size_t value = kSizes[i];
    SHOW(malloc(value), 16);
    SHOW(calloc(1, value), 16);
    SHOW(calloc(value, value), 16);
    SHOW(calloc(value, 2), 16);
    SHOW(realloc(NULL, value), 16);
    SHOW(memalign(64, value), 64);
    SHOW(aligned_alloc(MIB, value), MIB);
    SHOW(PosixMemalign(64, value), 64);
    SHOW(valloc(value), 4096);
    SHOW(pvalloc(value), 4096);
    SHOW(realloc(value != 0 ? kept : malloc(1), value), 16);
    SHOW(reallocarray(value != 0 ? kept : malloc(1), value, 2), 16);
  }
  CHECK(AllAre(kept, 100, 'k') && malloc_usable_size(NULL) == 0);
  free(kept);

  for (size_t value = 1; value <= GIB; value *= 2) {
    SHOW(memalign(value, 0), value);
    SHOW(aligned_alloc(value, 100), value);
    SHOW(PosixMemalign(value, 300 * KIB), value);
  }
  static const size_t kInvalid[] = {0, 3, 24, 4097, GIB << 30, SIZE_MAX / 2 + 1, SIZE_MAX};
  for (size_t i = 0; i < COUNT(kInvalid); ++i) {
    const size_t value = kInvalid[i];
    SHOW(memalign(value, 100), value == 4097 ? 8192 : 16);
    SHOW(aligned_alloc(value, 100), 16);
    SHOW(PosixMemalign(value, 100), 16);
  }
}

SCENARIO(FreeLeavesErrnoAlone) {
  for (size_t bytes = 1; bytes <= 256 * MIB; bytes *= 4) {
    void* block = malloc(bytes);
    errno = EDOM;
    free(block);
    free(NULL);
    CHECK(errno == EDOM);
  }
}

static void* Free(void* block) {
  free(block);
  return NULL;
}

// The variant is the block's size. These are to abort.
static char* BlockOfVariant(void) {
  static void* volatile neighbour;
  neighbour = malloc(strtoul(variant, NULL, 10));
  CHECK(neighbour != NULL);
  return malloc(strtoul(variant, NULL, 10));
}

SCENARIO(FreeTwice) {
  char* block = BlockOfVariant();
  Free(block);
  Free(block);
}

static void* FreeTwiceHere(void* block) {
  Free(block);
  return Free(block);
}

SCENARIO(FreeTwiceOnAnotherThread) { Join(Start(FreeTwiceHere, BlockOfVariant())); }

SCENARIO(FreeInsideBlock) { Free(BlockOfVariant() + 16); }

static size_t InUse(void) {
  const struct mallinfo2 info = mallinfo2();
  CHECK(info.arena == info.uordblks + info.fordblks);
  return info.uordblks + info.hblkhd;
}

static void* blocks[20000];

static void* FreeBlocks(UNUSED void* nothing) {
  for (size_t i = 0; i < COUNT(blocks); ++i) {
    free(blocks[i]);
    blocks[i] = NULL;
  }
  return NULL;
}

SCENARIO(MallinfoFollowsUse) {
  const size_t total = 16 * MIB, before = InUse();
  for (size_t bytes = KIB; bytes <= total; bytes *= 4) {
    for (size_t i = 0; i < total / bytes; ++i) blocks[i] = malloc(bytes);
    CHECK(InUse() >= before + total);
    CHECK_BELOW(InUse(), before + total + total / 3);
    bytes == 4 * KIB ? Join(Start(FreeBlocks, NULL)) : FreeBlocks(NULL);
    CHECK_BELOW(InUse(), before + total / 50);
  }
}

SCENARIO(TrimReturnsMemory) {
  const size_t before = Status("RssAnon");
  for (size_t i = 0; i < 6000; ++i) blocks[i] = Filled(1000, 1);
  FreeBlocks(NULL);
  CHECK(Status("RssAnon") > before + 4 * MIB && mallinfo2().keepcost > 4 * MIB);
  CHECK(malloc_trim(0) == 1);
  CHECK_BELOW(Status("RssAnon"), before + 2 * MIB);
  CHECK(malloc_trim(0) == 0);
}

// With 10 MB in small blocks and 64 MiB in one.
SCENARIO(PrintStatistics) {
  for (size_t i = 0; i < 10000; ++i) blocks[i] = malloc(1000);
  blocks[10000] = malloc(64 * MIB);
  malloc_stats();
  CHECK(malloc_info(0, stdout) == 0 && malloc_info(1, stdout) == EINVAL);
}
