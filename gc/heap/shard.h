#ifndef TIDEMARK_GC_HEAP_SHARD_H_
#define TIDEMARK_GC_HEAP_SHARD_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "allocator/arena.h"
#include "base/list.h"
#include "base/word_map.h"
#include "gc/heap/attachment.h"
#include "gc/heap/managed_span.h"

namespace tidemark {

class Region;

// One part of a region, with its own pages, spans and lock. Threads are spread over a region's
// shards, so that they seldom contend.
//
// A span is young (it may hold blocks that are not old), old, or condemned: the current cycle may
// reclaim its unmarked blocks, and it is allocated from only if its new blocks can be told apart.
class Shard {
 public:
  static constexpr size_t kMaxDenseBlock = 32 * kKiB;  // Larger ones may be left untouched.

  Shard(Region& region, PageHeap& pages)
      : arena_(pages), region_(region), pages_(pages), pools_(pages.metadata) {}

  Lock& lock() ABSL_LOCK_RETURNED(arena_.lock()) { return arena_.lock(); }
  Arena& arena() { return arena_; }
  const Arena& arena() const { return arena_; }
  Region& region() const { return region_; }
  bool empty() const { return young_.empty() && old_.empty() && condemned_.empty(); }

  // A span with a free block, for a cursor to own. Null if memory is exhausted.
  // `in_demand` says that the cursor has just filled one.
  ManagedSpan* Acquire(const Shape& shape, size_t size_class, bool in_demand, bool& zeroed)
      TIDEMARK_REQUIRES(lock());
  void GiveBack(ManagedSpan& span) TIDEMARK_REQUIRES(lock());
  // Returns a span whose single block is already allocated.
  ManagedSpan* NewBigSpan(const Shape& shape, size_t bytes, size_t alignment)
      TIDEMARK_REQUIRES(lock());

  // While a cycle runs, no span may be released: markers read their records without the lock.
  void Free(ManagedBlock block, bool in_cycle) TIDEMARK_REQUIRES(lock());

  // Call in a stop, after all cursors have been retired. See MayRefill.
  void Condemn(bool young_only, bool may_refill) TIDEMARK_REQUIRES(lock());
  bool IsCondemned(const ManagedSpan& span) const {
    return span.epoch != epoch_ && (span.has_young || !young_only_);
  }
  // Only the collector changes this list, and it may read it without the lock.
  const List<ManagedSpan>& condemned() const { return condemned_; }

  enum class Fate : uint8_t { kKept, kPooled, kReleased, kReleasedWithPage };
  // Takes a condemned span back, once its bits are up to date. If it is `fallow`, its gaps stay
  // empty until it is swept again or a block in it is freed.
  Fate TakeBackSwept(ManagedSpan& span, size_t allocated_blocks, bool has_young,
                     bool fallow = false) TIDEMARK_REQUIRES(lock());

  void TakeBackUnswept(ManagedSpan& span) TIDEMARK_REQUIRES(lock());

  // The caller must hold the lock, except in a stop or a snapshot.
  template <typename Visit>
  void ForEachSpan(Visit visit) const {
    for (const List<ManagedSpan>* list : {&young_, &old_, &condemned_}) list->ForEach(visit);
  }

  // The caller must hold the lock, except in a stop or a snapshot.
  List<SpanAttachments>& attachments() { return attachments_; }

  size_t PurgeSegments(size_t bytes) TIDEMARK_REQUIRES(lock()) {
    return arena_.PurgeSegments(bytes);
  }
  void FreeSpareRecords() TIDEMARK_REQUIRES(lock());

 private:
  using Pool = List<ManagedSpan, &ManagedSpan::pool_links>;

  static uint64_t PoolKey(const ManagedSpan& span) {
    return span.shape->key + span.span->size_class;
  }

  ManagedSpan* Adopt(Span* span, const Shape& shape) TIDEMARK_REQUIRES(lock());
  bool MayRefill(const ManagedSpan& span) const;
  void MakeYoung(ManagedSpan& span) TIDEMARK_REQUIRES(lock());
  void PoolIfRoomy(ManagedSpan& span) TIDEMARK_REQUIRES(lock());
  void Unpool(ManagedSpan& span) TIDEMARK_REQUIRES(lock());
  bool Release(ManagedSpan& span) TIDEMARK_REQUIRES(lock());
  bool ReleaseMemory(Span& span) TIDEMARK_REQUIRES(lock());

  Arena arena_;
  Region& region_;
  PageHeap& pages_;
  WordMap<Pool> pools_;  // Spans with room, by shape and size class.
  List<ManagedSpan> young_;
  List<ManagedSpan> old_;
  List<ManagedSpan> condemned_;
  List<SpanAttachments> attachments_;
  std::array<List<ManagedSpan>, LiveMap::kWordsPerSegment + 1> spare_records_;  // By words().
  uint32_t epoch_ = 0;
  bool young_only_ = true;
  bool may_refill_ = false;
  size_t spans_filled_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_SHARD_H_
