#ifndef TIDEMARK_TESTS_STRESS_JUGGLER_H_
#define TIDEMARK_TESTS_STRESS_JUGGLER_H_

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <utility>

#include "tests/stress/cell.h"

namespace tidemark {

struct Shared {
  tidemark_region* region;
  const tidemark_layout* pointers;
  const tidemark_layout* cell_with_tail;
  std::array<std::atomic<Cell*>, 16> exchange{};
  std::atomic<uint64_t> finalized = 0;
  std::atomic<uint64_t> revived = 0;
};

// Keeps moving the only pointers to chains of cells from place to place. It lives on a stack.
class Juggler {
 public:
  Juggler(Shared& shared, Cell** globals, uint64_t seed) : shared_(shared), random_(seed) {
    static thread_local std::array<Cell*, kSlots> in_tls;
    places_[kStack] = on_stack_.data();
    places_[kTls] = in_tls.data();
    places_[kGlobal] = globals;
    void* shared_memory =
        mmap(nullptr, kWideBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    // A forked child must not see it change. There, an absent one may still be registered here.
    madvise(shared_memory, kWideBytes, MADV_DONTFORK);
    tidemark_roots_unregister(shared_memory);
    if (tidemark_roots_register(shared_memory, kSlots * sizeof(void*)) != 0)
      Fail("a range was refused");
    places_[kSharedMemory] = static_cast<Cell**>(shared_memory);
    for (size_t place = kMalloc; place < kPlaces; ++place) places_[place] = NewPlace(place);
  }

  ~Juggler() {
    for (size_t place = 0; place < kPlaces; ++place) {
      for (size_t slot = 0; slot < kSlots; ++slot) {
        if (Cell* cell = std::exchange(Slot(place, slot), nullptr)) cell->Check();
      }
    }
    for (tidemark_ref* reference : weak_) tidemark_ref_destroy(reference);
    tidemark_roots_unregister(places_[kSharedMemory]);
    munmap(places_[kSharedMemory], kWideBytes);
    std::free(places_[kMalloc]);
    munmap(places_[kMapping], kWideBytes);
  }

  void Step() {
    Cell*& slot = AnySlot();
    const size_t dice = Below(1000);
    if (slot == nullptr || dice < 150) {
      slot = NewChain();
    } else if (dice < 750) {
      std::swap(slot, AnySlot());
    } else if (dice < 800) {
      slot = shared_.exchange[Below(shared_.exchange.size())].exchange(slot);
    } else if (dice < 850) {
      slot = std::exchange(slot->child, nullptr);
    } else if (dice < 900) {
      Weaken(slot);
    } else if (dice < 950) {
      Revive(slot);
    } else if (dice < 995) {
      FreeOrReallocate(slot);
    } else {
      return MovePlace(kMalloc + Below(kPlaces - kMalloc));
    }
    if (slot != nullptr) slot->Check();
  }

  static constexpr size_t kSlots = 32;

 private:
  enum Place : size_t {
    kStack,
    kTls,
    kGlobal,
    kSharedMemory,
    kMalloc,
    kMapping,
    kSmallBlock,
    kPreciseBlock,
    kWideBlock,
    kPlaces
  };
  // In the wide places each slot has a card of its own.
  static constexpr size_t kWideStride = 512, kWideBytes = kSlots * kWideStride * sizeof(void*);

  static size_t StrideOf(size_t place) {
    return place == kMalloc || place == kMapping || place == kWideBlock ? kWideStride : 1;
  }

  size_t Below(size_t bound) { return random_() % bound; }
  Cell*& Slot(size_t place, size_t slot) { return places_[place][slot * StrideOf(place)]; }
  Cell*& AnySlot() {
    const size_t place = Below(kPlaces);
    return Slot(place, Below(kSlots));
  }

  Cell** NewPlace(size_t place) {
    void* memory = place == kMalloc    ? std::calloc(1, kWideBytes)
                   : place == kMapping ? mmap(nullptr, kWideBytes, PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                   : place == kPreciseBlock
                       ? tidemark_alloc_typed(shared_.region, shared_.pointers, kSlots)
                       : tidemark_alloc(shared_.region, kSlots * StrideOf(place) * sizeof(void*));
    if (memory == nullptr || memory == MAP_FAILED) Fail("an allocation failed");
    return static_cast<Cell**>(memory);
  }

  void MovePlace(size_t place) {
    Cell** const from = places_[place];
    Cell** const to = NewPlace(place);
    if (place == kMapping) {
      if (mremap(from, kWideBytes, kWideBytes, MREMAP_MAYMOVE | MREMAP_FIXED, to) != to)
        Fail("mremap failed");
    } else {
      for (size_t slot = 0; slot < kSlots; ++slot)
        to[slot * StrideOf(place)] = from[slot * StrideOf(place)];
      if (place == kMalloc) std::free(from);
    }
    places_[place] = to;
  }

  Cell* NewChain() {
    const uint64_t id = random_();
    Cell* first = nullptr;
    Cell** link = &first;
    for (size_t i = 0, length = 1 + Below(4); i < length; ++i, link = &(*link)->child) {
      const size_t words = 1 + Below(Below(2000) == 0 ? 80'000 : Below(20) == 0 ? 1000 : 12);
      void* block = Below(2) == 0
                        ? tidemark_alloc(shared_.region, sizeof(Cell) + words * sizeof(uint64_t))
                        : tidemark_alloc_typed(shared_.region, shared_.cell_with_tail, words);
      *link = Cell::Fill(block, id + i, words);
    }
    return first;
  }

  // Leaves the chain to a weak reference, perhaps with a finalizer that checks it.
  void Weaken(Cell*& slot) {
    tidemark_ref*& reference = weak_[Below(weak_.size())];
    if (reference != nullptr && Below(64) != 0 && tidemark_ref_cleared(reference) == 0) return;
    tidemark_ref_destroy(reference);
    reference = tidemark_ref_create(slot, TIDEMARK_REF_WEAK);
    if (Below(4) == 0) {
      tidemark_finalizer_register(
          slot,
          [](void* block, void* data) {
            static_cast<Cell*>(block)->Check();
            ++static_cast<Shared*>(data)->finalized;
          },
          &shared_);
    }
    slot = nullptr;
  }

  // Takes the tail away too, so that only a marker that traces what was got can find it.
  void Revive(Cell*& slot) {
    tidemark_ref*& reference = weak_[Below(weak_.size())];
    auto* cell = static_cast<Cell*>(reference != nullptr ? tidemark_ref_get(reference) : nullptr);
    if (cell == nullptr) return;
    tidemark_ref_destroy(std::exchange(reference, nullptr));
    cell->Check();
    slot = cell;
    AnySlot() = std::exchange(cell->child, nullptr);
    ++shared_.revived;
  }

  void FreeOrReallocate(Cell*& slot) {
    if (Below(2) == 0) return std::free(std::exchange(slot, slot->child));
    slot = static_cast<Cell*>(
        std::realloc(slot, sizeof(Cell) + (slot->words + Below(200)) * sizeof(uint64_t)));
  }

  Shared& shared_;
  Random random_;
  std::array<Cell*, kSlots> on_stack_{};
  std::array<Cell**, kPlaces> places_{};
  std::array<tidemark_ref*, 2048> weak_{};
};

}  // namespace tidemark

#endif  // TIDEMARK_TESTS_STRESS_JUGGLER_H_
