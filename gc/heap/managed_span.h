#ifndef TIDEMARK_GC_HEAP_MANAGED_SPAN_H_
#define TIDEMARK_GC_HEAP_MANAGED_SPAN_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "allocator/page.h"
#include "allocator/span.h"
#include "base/bits.h"
#include "base/list.h"
#include "base/relaxed.h"
#include "gc/heap/live_map.h"
#include "gc/heap/shape.h"

namespace tidemark {

class Shard;
struct SpanAttachments;

// The state of 64 blocks, one bit each: old implies survived, which implies allocated. Markers read
// these bits while threads allocate and free. That is safe because a marker learns of a new block
// only through a tracked write or a stop, and both come after its bit was set.
struct BlockBits {
  // Sequentially consistent, so that a freed block's next owner cannot race with the writes of its
  // previous one.
  std::atomic<uint64_t> allocated;
  Relaxed<uint64_t> survived;  // Outlived one cycle.
  Relaxed<uint64_t> old;       // Outlived two.
};

// The collector's record of a span (a run of equal-sized blocks): how to scan its blocks, and which
// are allocated and how old. An array of BlockBits follows the record in memory.
struct alignas(kCacheLineBytes) ManagedSpan {
  enum class Scan : uint8_t {
    kNever,
    kByMask,  // `pointer_mask` covers a whole block.
    kInPlace,
    kThroughKernel,  // A block holds whole OS pages, which the host may have protected.
  };

  static ManagedSpan* Of(const Span* span) {
    if (span == nullptr) return nullptr;
    // Acquire: pairs with Shard::Adopt, so that a marker cannot see a half-built record.
    return static_cast<ManagedSpan*>(span->extension.load(std::memory_order_acquire));
  }
  static size_t RecordBytes(size_t words) {
    return sizeof(ManagedSpan) + words * sizeof(BlockBits);
  }

  size_t words() const { return DivideUp(grid.capacity, kWordBits); }
  BlockBits* bits() const { return At<BlockBits>(AddressOf(this + 1)); }
  BlockBits& BitsOf(size_t index) const { return bits()[index / kWordBits]; }
  bool IsAllocated(size_t index) const { return (BitsOf(index).allocated & BitAt(index)) != 0; }
  bool HasSurvived(size_t index) const {
    return (BitsOf(index).survived.get() & BitAt(index)) != 0;
  }
  size_t usable_bytes() const { return grid.block_bytes - shape->padding; }
  // The part of a block to scan. The padding leaves no room for an aligned pointer in the last
  // word, but an unaligned one may end there.
  Range PointerWords(size_t index) const {
    const bool whole = !is_padded || (conservative && scan != Scan::kByMask);
    return Range::Sized(grid.Block(index).start, grid.block_bytes - (whole ? 0 : kWordBytes));
  }

  // A span is reused only if at least a quarter of it is free. Filling fewer gaps would dirty the
  // cards of many old blocks, which must then be rescanned.
  bool IsRoomyWith(size_t gaps) const { return 4 * gaps >= grid.capacity; }

  size_t CountAllocated() const {
    size_t count = 0;
    for (size_t word = 0; word < words(); ++word)
      count += std::popcount(bits()[word].allocated.load());
    return count;
  }

  bool HasOnlySurvivors() const {
    return std::ranges::all_of(std::span(bits(), words()), [](const BlockBits& each) {
      return each.allocated == each.survived.get();
    });
  }

  // The blocks of one word that `cycle` has so far found or taken to be live.
  uint64_t LiveBits(Cycle cycle, size_t word) const {
    const LiveMap::Word* marks = live_map->MarksIfAny(cycle, first_segment);
    const uint64_t marked = marks != nullptr ? marks[word].get() : 0;
    const uint64_t assumed = cycle.young         ? bits()[word].old.get()
                             : is_refilled.get() ? ~bits()[word].survived.get()
                                                 : 0;
    return (marked | assumed) & bits()[word].allocated;
  }
  bool IsLive(Cycle cycle, size_t index) const {
    return (LiveBits(cycle, index / kWordBits) & BitAt(index)) != 0;
  }
  bool MayHaveLive(Cycle cycle) const {
    return (cycle.young && has_old) || live_map->MarksIfAny(cycle, first_segment) != nullptr;
  }

  // Markers read these fields, which are constant once the record is published.
  BlockGrid grid;
  size_t blocks_bytes = 0;
  uint64_t pointer_mask = 0;
  LiveMap* live_map = nullptr;
  uint8_t first_segment = 0;
  Scan scan = Scan::kNever;
  bool conservative = false;  // A pointer may lie at any offset.
  bool is_padded = true;
  bool is_traced_by_client = false;

  // Only the service thread writes these two.
  bool has_old = false;
  bool armed = false;  // Some of its cards may be write-protected for tracking.

  // The root registry may know of one of its blocks. Set before the host can free that block.
  Relaxed<bool> watched;

  // The shard's lock guards the rest.
  Relaxed<bool> owned;  // By a cursor, which sets `allocated` bits without the lock.
  bool has_young = true;
  // It has been allocated from while condemned. All its blocks were survivors then, so any other is
  // new, and live. A reader without the lock learns of such a block only after this is set.
  Relaxed<bool> is_refilled;
  Relaxed<bool> in_pool;     // Read without the lock only as a hint.
  uint32_t epoch = 0;        // The shard's epoch when the span was last swept or handed out.
  uint32_t free_blocks = 0;  // Valid only while the span is not owned.
  const Shape* shape = nullptr;
  Span* span = nullptr;
  Shard* shard = nullptr;
  ListLinks<ManagedSpan> links;  // Among the young, the old or the condemned.
  ListLinks<ManagedSpan> pool_links;
  SpanAttachments* attachments = nullptr;
};
static_assert(sizeof(ManagedSpan) <= 3 * kCacheLineBytes);

// An allocated managed block, or none.
struct ManagedBlock {
  explicit operator bool() const { return span != nullptr; }
  Range range() const { return span->grid.Block(index); }

  ManagedSpan* span = nullptr;
  size_t index = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_MANAGED_SPAN_H_
