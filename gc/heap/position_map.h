#ifndef TIDEMARK_GC_HEAP_POSITION_MAP_H_
#define TIDEMARK_GC_HEAP_POSITION_MAP_H_

#include <array>
#include <optional>

#include "base/word_map.h"

namespace tidemark {

// Maps addresses of words to small numbers. Neighbouring words share a leaf, so a program that
// works through its memory in order causes few cache misses here. Bit 0 of a key selects one of two
// maps.
class PositionMap {
 public:
  explicit PositionMap(MetadataArena& metadata) : metadata_(metadata), leaves_(metadata) {}

  std::optional<size_t> Find(uintptr_t key) const {
    Leaf* const* leaf = leaves_.Find(LeafKey(key));
    if (leaf == nullptr || ((*leaf)->used & BitAt(IndexOf(key))) == 0) return std::nullopt;
    return (*leaf)->positions[IndexOf(key)];
  }

  // False if memory is exhausted.
  bool Set(uintptr_t key, size_t position) {
    Leaf** leaf = leaves_.FindOrAdd(LeafKey(key));
    if (leaf == nullptr || (*leaf == nullptr && (*leaf = metadata_.New<Leaf>()) == nullptr)) {
      leaves_.Erase(LeafKey(key));
      return false;
    }
    (*leaf)->used |= BitAt(IndexOf(key));
    (*leaf)->positions[IndexOf(key)] = static_cast<uint32_t>(position);
    return true;
  }

  // `key` must be there.
  void Erase(uintptr_t key) {
    Leaf* leaf = *leaves_.Find(LeafKey(key));
    if ((leaf->used &= ~BitAt(IndexOf(key))) != 0) return;
    leaves_.Erase(LeafKey(key));
    metadata_.Delete(leaf);
  }

 private:
  static constexpr size_t kLeafWords = 62;  // So that a leaf fills four cache lines.

  struct Leaf {
    uint64_t used = 0;
    std::array<uint32_t, kLeafWords> positions;
  };

  static uint64_t LeafKey(uintptr_t key) {
    return (key / kWordBytes / kLeafWords + 1) * 2 + key % 2;
  }
  static size_t IndexOf(uintptr_t key) { return key / kWordBytes % kLeafWords; }

  MetadataArena& metadata_;
  WordMap<Leaf*> leaves_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_POSITION_MAP_H_
