// Preloaded ahead of libgc or of libtidemark-gc.so, it times every call that may collect. At exit
// it prints the longest, and the most memory that one of Tidemark's cycles found live.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#include "include/tidemark.h"

#pragma weak tidemark_stats_get

// Threads race on these, which can only lose a sample.
static volatile int64_t longest_ns;
static volatile uint64_t most_live_bytes, calls;

static int64_t Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void LookAtTidemark(void) {
  tidemark_stats stats = {0};
  if (tidemark_stats_get != NULL) tidemark_stats_get(&stats, sizeof stats);
  if (stats.live_bytes > most_live_bytes) most_live_bytes = stats.live_bytes;
  // It also has stops that come outside these calls.
  if ((int64_t)stats.pause_max_us * 1000 > longest_ns)
    longest_ns = (int64_t)stats.pause_max_us * 1000;
}

static void Note(int64_t time) {
  if (time > longest_ns) longest_ns = time;
  if (++calls % 4096 == 0) LookAtTidemark();
}

// None of them takes more than five words.
#define TIMED(name)                                                        \
  void* name(void* a, void* b, void* c, void* d, void* e) {                \
    static void* (*volatile next)(void*, void*, void*, void*, void*);      \
    if (next == NULL) next = (__typeof__(&(name)))dlsym(RTLD_NEXT, #name); \
    const int64_t start = Now();                                           \
    void* result = next(a, b, c, d, e);                                    \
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
TIMED(GC_general_register_disappearing_link)
TIMED(GC_register_finalizer)
TIMED(GC_register_finalizer_no_order)

__attribute__((destructor)) static void Print(void) {
  LookAtTidemark();
  fflush(stdout);
  dprintf(1, "\nmetric stall_ms %f\nmetric live_mib %zu\n", (double)longest_ns / 1e6,
          (size_t)(most_live_bytes >> 20));
}
