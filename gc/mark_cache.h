#ifndef TIDEMARK_GC_MARK_CACHE_H_
#define TIDEMARK_GC_MARK_CACHE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "allocator/geometry.h"
#include "gc/live_map.h"
#include "gc/mark_stacks.h"

namespace tidemark {

// One marker's running totals of live blocks and bytes by page. They reach a page's live map only
// on eviction, so markers do not fight over its counters.
class MarkCache {
 public:
  void Add(uintptr_t address, LiveMap& live_map, size_t blocks, size_t bytes) {
    // A marker works mostly in one stripe, so the stripe bits would tell its pages apart least.
    Entry& entry = entries_[(address >> (kGranuleShift + MarkStacks::kStripeBits)) % kEntries];
    if (entry.live_map != &live_map) {
      Evict(entry);
      entry.live_map = &live_map;
    }
    entry.blocks += blocks;
    entry.bytes += bytes;
  }

  void Flush() {
    for (Entry& entry : entries_) Evict(entry);
  }

 private:
  static constexpr size_t kEntries = 128;

  struct Entry {
    LiveMap* live_map = nullptr;
    size_t blocks = 0;
    size_t bytes = 0;
  };

  static void Evict(Entry& entry) {
    if (entry.live_map != nullptr) entry.live_map->AddLive(entry.blocks, entry.bytes);
    entry = {};
  }

  std::array<Entry, kEntries> entries_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_MARK_CACHE_H_
