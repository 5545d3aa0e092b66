#ifndef TIDEMARK_TESTS_LEAKS_COMMON_H_
#define TIDEMARK_TESTS_LEAKS_COMMON_H_

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

static inline void Check(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "failed: %s\n", what);
  abort();
}

/* Keeps the optimiser from dropping an allocation or making a tail call of it. */
static inline void* Used(void* block) {
  __asm__ volatile("" : : "r"(block) : "memory");
  return block;
}

/* So that no stale pointer hides a leak. */
static NOINLINE void WipeDeadFrames(void) {
  char frames[16384];
  explicit_bzero(frames, sizeof frames);
}

#endif  // TIDEMARK_TESTS_LEAKS_COMMON_H_
