// Preloaded ahead of libgc or of libtidemark-gc.so, it times every call that may collect. At exit
// it prints the longest, and the most memory that was in use just after a collection.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#include "include/tidemark.h"

#pragma weak tidemark_stats_get

// Threads race on these, which can only lose a sample.
static volatile int64_t longest_ns;
static volatile size_t most_used_bytes, collections;

static int64_t Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

static size_t Ask(const char* name) { return ((size_t(*)(void))dlsym(RTLD_NEXT, name))(); }

static void Note(int64_t time) {
  if (time > longest_ns) longest_ns = time;
  if (time < 1000000 || Ask("GC_get_gc_no") == collections) return;
  collections = Ask("GC_get_gc_no");
  const size_t used = Ask("GC_get_heap_size") - Ask("GC_get_free_bytes");
  if (used > most_used_bytes) most_used_bytes = used;
}

// None of them takes more than three words.
#define TIMED(name)                                                        \
  void* name(void* first, void* second, void* third) {                     \
    static void* (*volatile next)(void*, void*, void*);                    \
    if (next == NULL) next = (__typeof__(&(name)))dlsym(RTLD_NEXT, #name); \
    const int64_t start = Now();                                           \
    void* result = next(first, second, third);                             \
    Note(Now() - start);                                                   \
    return result;                                                         \
  }
TIMED(GC_malloc)
TIMED(GC_malloc_atomic)
TIMED(GC_malloc_uncollectable)
TIMED(GC_malloc_ignore_off_page)
TIMED(GC_malloc_atomic_ignore_off_page)
TIMED(GC_malloc_explicitly_typed)
TIMED(GC_malloc_many)
TIMED(GC_generic_malloc)
TIMED(GC_generic_malloc_many)
TIMED(GC_realloc)
TIMED(GC_strdup)
TIMED(GC_strndup)
TIMED(GC_gcollect)

// Tidemark also has stops that come outside these calls.
__attribute__((destructor)) static void Print(void) {
  tidemark_stats stats = {0};
  if (tidemark_stats_get != NULL) tidemark_stats_get(&stats, sizeof stats);
  if ((int64_t)stats.pause_max_us * 1000 > longest_ns)
    longest_ns = (int64_t)stats.pause_max_us * 1000;
  fflush(stdout);
  dprintf(1, "\nmetric stall_ms %f\nmetric used_mib %zu\n", (double)longest_ns / 1e6,
          most_used_bytes >> 20);
}
