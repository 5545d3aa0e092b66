#ifndef TIDEMARK_PROFILER_STACKS_INTERN_TABLE_H_
#define TIDEMARK_PROFILER_STACKS_INTERN_TABLE_H_

#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>

#include "base/word_map.h"
#include "profiler/stacks/stable_table.h"

namespace tidemark {

// Gives each distinct value a small number, its id. Values are never removed. Find and operator[]
// need no lock; the caller must serialise calls of FindOrAdd. `T` has == and Hash().
template <typename T, int kIdBits>
class InternTable {
 public:
  static constexpr uint32_t kCapacity = (uint32_t{1} << kIdBits) - 1;
  static constexpr uint32_t kAbsent = UINT32_MAX;

  explicit InternTable(MetadataArena& metadata) : metadata_(metadata), values_(metadata) {}

  uint32_t size() const { return values_.size(); }
  const T& operator[](uint32_t id) const { return values_[id]; }

  void Prefetch(const T& value) const { __builtin_prefetch(&Index(index_)[value.Hash() >> 32]); }
  // It may miss a value while another thread makes the index grow.
  [[gnu::always_inline]] uint32_t Find(const T& value) const {
    const Index index(index_);
    const uint64_t hash = value.Hash();
    for (size_t at = hash >> 32;; ++at) {
      const uint32_t slot = index[at];
      if (slot == 0) return kAbsent;
      const uint32_t id = (slot ^ TagOf(hash)) - 1;
      if (id < kCapacity && values_[id] == value) [[likely]]
        return id;
    }
  }

  // kAbsent if the table is full or memory is exhausted.
  uint32_t FindOrAdd(const T& value) {
    if (const uint32_t id = Find(value); id != kAbsent) return id;
    if (size() == kCapacity || (4 * (size() + 1) > 3 * Index(index_).size() && !Grow()) ||
        !values_.Add([&](T& added) { added = value; }))
      return kAbsent;
    Insert(Index(index_), size() - 1);
    return size() - 1;
  }

 private:
  // An open-addressed hash table. A slot is zero, or an id plus one below some bits of its hash.
  // The address and the logarithm of the size share a word, so that they change together.
  struct Index {
    static constexpr int kSizeShift = 56;
    explicit Index(uintptr_t packed) : word(packed) {}
    size_t size() const { return size_t{1} << (word >> kSizeShift); }
    Range memory() const { return Range::Sized(word << 8 >> 8, size() * sizeof(uint32_t)); }
    std::atomic<uint32_t>& operator[](size_t at) const {
      return At<std::atomic<uint32_t>>(memory().start)[at & (size() - 1)];
    }
    uintptr_t word;
  };

  static uint32_t TagOf(uint64_t hash) { return static_cast<uint32_t>(hash) << kIdBits; }

  void Insert(Index index, uint32_t id) {
    const uint64_t hash = values_[id].Hash();
    size_t at = hash >> 32;
    while (index[at] != 0) ++at;
    // Release: a reader that finds the id must see its value.
    index[at].store(TagOf(hash) | (id + 1), std::memory_order_release);
  }

  bool Grow() {
    const Index old(index_);
    const size_t slots = std::max<size_t>(1024, 2 * old.size());
    const void* memory = metadata_.NewArray<uint32_t>(slots);
    if (memory == nullptr) return false;
    const Index grown(AddressOf(memory) | static_cast<uintptr_t>(std::countr_zero(slots))
                                              << Index::kSizeShift);
    for (uint32_t id = 0; id < size(); ++id) Insert(grown, id);
    index_ = grown.word;
    // Readers may still be in the old index, so it is not freed. Purged, it reads as empty.
    const Range pages = old.memory().Inward(64 * kKiB);
    if (!pages.empty()) os::Call(SYS_madvise, pages.start, pages.size(), MADV_DONTNEED);
    return true;
  }

  MetadataArena& metadata_;
  StableTable<T, size_t{1} << kIdBits> values_;
  std::atomic<uint32_t> empty_slot_ = 0;
  // Sequentially consistent, so that a reader of a new index sees its slots.
  std::atomic<uintptr_t> index_ = AddressOf(&empty_slot_);
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_INTERN_TABLE_H_
