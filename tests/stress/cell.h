#ifndef TIDEMARK_TESTS_STRESS_CELL_H_
#define TIDEMARK_TESTS_STRESS_CELL_H_

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "tests/support/built_in.h"

namespace tidemark {

using Random = std::mt19937_64;

[[noreturn]] inline void Fail(const char* why) {
  std::fprintf(stderr, "stress: %s\n", why);
  std::abort();
}

// A managed block that can tell whether it is intact. Its words never look like addresses.
struct Cell {
  static constexpr uint64_t kNumberMask = 0xffffffff;

  static uint64_t WordFor(uint64_t id, size_t index) {
    return (id * 2654435761 + index) & kNumberMask;
  }

  static Cell* Fill(void* block, uint64_t id, size_t words) {
    if (block == nullptr) Fail("an allocation failed");
    auto* cell = static_cast<Cell*>(block);
    *cell = {nullptr, id & kNumberMask, words};
    for (size_t i = 0; i < words; ++i) cell->payload()[i] = WordFor(cell->id, i);
    return cell;
  }

  uint64_t* payload() { return reinterpret_cast<uint64_t*>(this + 1); }

  // The whole chain. A child's id follows from its parent's, so a reused block cannot pass for it.
  void Check() {
    for (Cell* cell = this; cell != nullptr; cell = cell->child) {
      if (!IsAllocatedManaged(reinterpret_cast<uintptr_t>(cell)) || cell->words == 0)
        Fail("a cell was lost");
      for (size_t i = 0; i < cell->words; i += 1 + i / 8) {
        if (cell->payload()[i] != WordFor(cell->id, i)) Fail("a cell was lost and overwritten");
      }
      if (cell->child != nullptr && cell->child->id != ((cell->id + 1) & kNumberMask))
        Fail("a cell was lost and reused");
    }
  }

  Cell* child;
  uint64_t id;
  size_t words;
};

}  // namespace tidemark

#endif  // TIDEMARK_TESTS_STRESS_CELL_H_
