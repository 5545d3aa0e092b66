#ifndef TIDEMARK_PROFILER_STACKS_STABLE_TABLE_H_
#define TIDEMARK_PROFILER_STACKS_STABLE_TABLE_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/metadata_arena.h"

namespace tidemark {

// An append-only array whose elements never move. The caller must serialise calls of Add; readers
// need no lock.
template <typename T, size_t kCapacity>
class StableTable {
 public:
  explicit StableTable(MetadataArena& metadata) : metadata_(metadata) {}

  uint32_t size() const { return size_; }
  T& operator[](size_t index) const { return chunks_[index / kChunk][index % kChunk]; }

  // Appends a zeroed element and calls fill(element). False if the table is full or memory is
  // exhausted.
  template <typename Fill>
  bool Add(Fill fill) {
    const size_t index = size_;
    if (index == kCapacity) return false;
    T*& chunk = chunks_[index / kChunk];
    if (chunk == nullptr && (chunk = metadata_.NewArray<T>(kChunk)) == nullptr) return false;
    fill(chunk[index % kChunk]);
    ++size_;
    return true;
  }

 private:
  static constexpr size_t kChunk = 2048;

  MetadataArena& metadata_;
  std::array<T*, kCapacity / kChunk> chunks_{};
  // Sequentially consistent, and incremented last, so that a reader racing with Add cannot count an
  // element that is only partly filled in.
  std::atomic<uint32_t> size_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_STABLE_TABLE_H_
