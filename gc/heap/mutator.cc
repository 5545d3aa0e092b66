#include "gc/heap/mutator.h"

#include <cstring>

#include "allocator/heap.h"
#include "gc/heap/managed_heap.h"

namespace tidemark {

Mutator::Mutator(ManagedHeap& heap, size_t shard_number, Lock& displacing_lock)
    : heap_(heap),
      shard_number_(shard_number),
      displacing_lock_(displacing_lock),
      displaced_(heap.metadata()) {}

void* Mutator::Allocate(Region& region, const Shape& shape, size_t bytes, size_t alignment) {
  if (!FitsSmallPage(bytes, alignment)) return AllocateBig(region, shape, bytes, alignment);
  return AllocateSmall(region, shape, AlignedClassFor(bytes, alignment));
}

void* Mutator::AllocateSmall(Region& region, const Shape& shape, size_t size_class) {
  // realloc still allocates from a region that has been unregistered.
  const uint64_t key = (region.is_open() ? region.key() : 0) + shape.key + size_class;
  const size_t slot = SlotFor(region, shape, size_class);
  Cursor& cursor = cursors_[slot];

  CriticalSection critical;
  Bitmap(slots_in_use_.data()).Set(slot);
  if (cursor.key != key) Exchange(cursor, key);
  if (cursor.span == nullptr) ++cursor_count_;
  while (cursor.next >= cursor.end && !TakeRun(cursor)) {
    const bool filled = cursor.span != nullptr;
    Retire(cursor);
    if (!TakeSpan(cursor, region, shape, size_class, filled)) return nullptr;
    cursor.key = key;
  }
  void* block = Advance(cursor);
  if (key == shape.key + size_class) Retire(cursor);
  return block;
}

// Gives the slot the cursor with `key`, or an empty one.
void Mutator::Exchange(Cursor& cursor, uint64_t key) {
  if (cursor.span == nullptr && displaced_.size() == 0) return;
  const Locked locked(displacing_lock_);
  Cursor wanted{};
  if (Cursor* found = displaced_.Find(key)) std::swap(wanted, *found);
  Cursor* place = cursor.span != nullptr ? displaced_.FindOrAdd(cursor.key) : nullptr;
  if (place != nullptr) *place = std::exchange(cursor, {});
  Retire(cursor);
  cursor = wanted;
}

void* Mutator::AllocateBig(Region& region, const Shape& shape, size_t bytes, size_t alignment) {
  const size_t block_bytes = AlignUp(bytes, kBigBlockStep);
  Shard& shard = heap_.ShardOf(region, shard_number_);
  const ManagedSpan* span = nullptr;
  void* block = nullptr;
  {
    Locked locked(shard.lock());
    if (heap_.Reserve(region, block_bytes, block_bytes) == 0) return nullptr;
    span = shard.NewBigSpan(shape, bytes, alignment);
    if (span == nullptr) {
      heap_.Unreserve(region, block_bytes);
      return nullptr;
    }
    block = Materialize(At(span->grid.start));
  }
  unpaced_bytes_ += block_bytes;
  if (shape.zeroed) ZeroBigBlock(*span->span);
  return block;
}

bool Mutator::TakeSpan(Cursor& cursor, Region& region, const Shape& shape, size_t size_class,
                       bool in_demand) {
  Shard& shard = heap_.ShardOf(region, shard_number_);
  Locked locked(shard.lock());
  bool zeroed = false;
  ManagedSpan* span = shard.Acquire(shape, size_class, in_demand, zeroed);
  if (span == nullptr) return false;
  const size_t block_bytes = span->grid.block_bytes;
  size_t blocks = span->free_blocks;
  if (in_demand && blocks == span->grid.capacity && block_bytes <= Shard::kMaxDenseBlock)
    heap_.prefaulter().NoteDemand(span->blocks_bytes);
  if (cursor_count_ > kManyCursors)
    blocks = std::min(
        blocks, DivideUp(std::max(kLeastQuotaBytes, kBytesForMany / cursor_count_), block_bytes));
  const size_t granted = heap_.Reserve(region, block_bytes, blocks * block_bytes);
  if (granted == 0) {
    shard.GiveBack(*span);
    return false;
  }
  unpaced_bytes_ += granted;
  cursor = {.key = 0,
            .next = 0,
            .end = 0,
            .block_bytes = block_bytes,
            .span = span,
            .search_from = 0,
            .quota = granted / block_bytes,
            .zeroed = zeroed,
            .prefetch_offset = in_demand ? uint32_t{kRunBytes} : 0};
  return true;
}

bool Mutator::TakeRun(Cursor& cursor) {
  if (cursor.span == nullptr) return false;
  const ManagedSpan& span = *cursor.span;
  BlockBits* bits = span.bits();
  const size_t capacity = span.grid.capacity;
  const size_t first =
      FindBit(cursor.search_from, capacity, [&](size_t word) { return ~bits[word].allocated; });
  if (first == capacity) return false;
  if (cursor.quota == 0) {
    // No more than the cursor has passed already, so that quotas stay in proportion to use.
    const size_t granted = heap_.Reserve(span.shard->region(), cursor.block_bytes,
                                         std::min(first, capacity - first) * cursor.block_bytes);
    if (granted == 0) return false;
    unpaced_bytes_ += granted;
    cursor.quota = granted / cursor.block_bytes;
  }
  const size_t most =
      std::min(cursor.quota, span.grid.IndexOf(span.grid.start + kRunBytes - 1) + 1);
  const size_t end = FindBit(first, std::min(capacity, first + most),
                             [&](size_t word) { return bits[word].allocated.load(); });
  const Range run{span.grid.Block(first).start, span.grid.Block(end).start};
  if (span.shape->zeroed && !cursor.zeroed) std::memset(At(run.start), 0, run.size());
  cursor.quota -= end - first;
  ForEachMask(first, end, [&](size_t word, uint64_t mask) { bits[word].allocated |= mask; });
  cursor.search_from = end;
  cursor.next = run.start;
  cursor.end = run.end;
  return true;
}

void Mutator::Retire(Cursor& cursor) {
  if (cursor.span == nullptr) return;
  ManagedSpan& span = *cursor.span;
  Locked locked(span.shard->lock());
  cursor.next = std::min(cursor.next, cursor.end);
  if (cursor.next != cursor.end) {
    ForEachMask(span.grid.IndexOf(cursor.next), cursor.search_from,
                [&](size_t word, uint64_t mask) { span.bits()[word].allocated &= ~mask; });
  }
  const size_t unused = cursor.end - cursor.next + cursor.quota * cursor.block_bytes;
  if (unused != 0) heap_.Unreserve(span.shard->region(), unused);
  span.shard->GiveBack(span);
  cursor = {};
}

template <typename Visit>
void Mutator::ForEachCursor(Visit visit) {
  for (size_t word = 0; word < slots_in_use_.size(); ++word)
    ForEachBit(slots_in_use_[word], [&](size_t bit) { visit(cursors_[word * kWordBits + bit]); });
  displaced_.ForEach([&](uint64_t, Cursor& cursor) { visit(cursor); });
}

void Mutator::RetireCursors() {
  const Locked locked(displacing_lock_);
  ForEachCursor([&](Cursor& cursor) { Retire(cursor); });
  displaced_.Clear();
  slots_in_use_ = {};
  cursor_count_ = 0;
}

// The rest of each run stays allocated, and the next cycle reclaims it.
void Mutator::AbandonCursors() {
  ForEachCursor([&](Cursor& cursor) {
    if (cursor.span != nullptr && !cursor.span->owned.get()) cursor = {};
    cursor.next = cursor.end;
    Retire(cursor);
  });
}

}  // namespace tidemark
