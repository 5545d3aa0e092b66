#ifndef TIDEMARK_GC_RECLAIM_LOG_H_
#define TIDEMARK_GC_RECLAIM_LOG_H_

#include "allocator/page.h"
#include "base/word_map.h"
#include "gc/heap/region.h"

namespace tidemark {

// What sweeping has reclaimed, by page, until a report takes it. It is kept even if no report has
// been asked for, since the first one must show all cycles so far.
class ReclaimLog {
 public:
  struct Entry {
    Range memory;
    PageType type;
    const Region* region;
    uint64_t blocks;
    uint64_t bytes;
  };

  explicit ReclaimLog(MetadataArena& metadata) : by_address_(metadata) {}

  void Add(Entry added) {
    Entry* entry = by_address_.FindOrAdd(added.memory.start);
    if (entry == nullptr) return;
    added.blocks += entry->blocks;
    added.bytes += entry->bytes;
    *entry = added;
  }

  template <typename Visit>
  void Take(Visit visit) {
    by_address_.ForEach([&](uint64_t, const Entry& entry) { visit(entry); });
    by_address_.Clear();
  }

 private:
  WordMap<Entry> by_address_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_RECLAIM_LOG_H_
