#ifndef TIDEMARK_GC_HEAP_MUTATOR_H_
#define TIDEMARK_GC_HEAP_MUTATOR_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "allocator/size_classes.h"
#include "base/critical_section.h"
#include "base/word_map.h"
#include "gc/heap/managed_span.h"
#include "gc/heap/region.h"
#include "gc/heap/shape.h"

namespace tidemark {

class ManagedHeap;

// One host thread's allocator of managed blocks ("mutator" is the usual term for a thread that
// changes the heap). It has a *cursor* for each region, shape and size class in use: a bump pointer
// through a *run* of adjacent free blocks. The stop that condemns the heap *retires* all cursors,
// which gives their spans and unused blocks back.
class Mutator {
 public:
  Mutator(ManagedHeap& heap, size_t shard_number, Lock& displacing_lock);

  // The fast path. Null if no cursor matches, or if its run is used up.
  [[gnu::always_inline]] void* TryAllocate(const Region& region, const Shape& shape,
                                           size_t size_class) {
    Cursor& cursor = cursors_[SlotFor(region, shape, size_class)];
    if (cursor.key != region.key() + shape.key + size_class) [[unlikely]] {
      return nullptr;
    }
    void* block = Advance(cursor);
    // A stop may retire the cursor at any point. If that came before the advance, the block is free
    // again, and `end` is zero: so `end` must be read last.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (AddressOf(block) >= cursor.end) [[unlikely]] {
      return nullptr;
    }
    __builtin_prefetch(static_cast<char*>(block) + cursor.prefetch_offset, 1);
    return block;
  }

  // `bytes` includes the padding. Null at the region's limit, or if memory is exhausted.
  void* Allocate(Region& region, const Shape& shape, size_t bytes, size_t alignment);

  // The bytes that this thread has reserved since the last call.
  size_t TakeUnpacedBytes() { return std::exchange(unpaced_bytes_, 0); }
  void AddUnpacedBytes(size_t bytes) { unpaced_bytes_ += bytes; }

  // Call on the mutator's own thread, or in a stop.
  void RetireCursors();
  // For a thread that a fork left behind, perhaps in the middle of an allocation.
  void AbandonCursors();

  size_t slices_owed = 0;  // Time slices owed to the collector: see Throttle.
  ListLinks<Mutator> links;

 private:
  // A run is zeroed at once, and should still be in the nearest cache when it is used.
  static constexpr size_t kRunBytes = 4 * kKiB;
  // The fast path looks in one slot. The size classes of one region and shape never collide. Other
  // regions and shapes may, and then move the cursor that was there to `displaced_`.
  static constexpr size_t kSlots = Shape::kSpreads;
  // A thread with many cursors takes few blocks for each at first, or their quotas alone would
  // start cycles.
  static constexpr size_t kManyCursors = 48, kBytesForMany = kMiB, kLeastQuotaBytes = kKiB;

  static size_t SlotFor(const Region& region, const Shape& shape, size_t size_class) {
    return (AddressOf(&region) / kCacheLineBytes + shape.key + size_class) % kSlots;
  }

  struct alignas(kCacheLineBytes) Cursor {
    uint64_t key;    // Region key + shape key + size class.
    uintptr_t next;  // May have gone past `end`.
    uintptr_t end;
    size_t block_bytes;
    ManagedSpan* span;
    size_t search_from;
    size_t quota;  // Blocks that are counted against the limit, and not yet in a run.
    bool zeroed;   // Free blocks from `search_from` on are already zero.
    // The next run, once the cursor has filled a span. Before that, its OS page is probably not
    // mapped yet, and each prefetch would walk the page tables in vain.
    uint32_t prefetch_offset;
  };

  static void* Advance(Cursor& cursor) {
    void* block = Materialize(At(cursor.next));
    cursor.next = AddressOf(block) + cursor.block_bytes;
    return block;
  }

  void* AllocateSmall(Region& region, const Shape& shape, size_t size_class);
  void* AllocateBig(Region& region, const Shape& shape, size_t bytes, size_t alignment);
  bool TakeSpan(Cursor& cursor, Region& region, const Shape& shape, size_t size_class,
                bool in_demand);
  bool TakeRun(Cursor& cursor);
  void Retire(Cursor& cursor);
  void Exchange(Cursor& cursor, uint64_t key);
  template <typename Visit>
  void ForEachCursor(Visit visit);

  ManagedHeap& heap_;
  const size_t shard_number_;
  size_t unpaced_bytes_ = 0;
  Lock& displacing_lock_;      // Keeps a fork from seeing `displaced_` half changed.
  size_t cursor_count_ = 0;    // Begun since RetireCursors.
  WordMap<Cursor> displaced_;  // By key.
  std::array<uint64_t, kSlots / kWordBits> slots_in_use_{};
  // Zero in fresh metadata, and left untouched until needed.
  std::array<Cursor, kSlots> cursors_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_MUTATOR_H_
