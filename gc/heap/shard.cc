#include "gc/heap/shard.h"

#include <cstring>

#include "allocator/size_classes.h"
#include "base/os.h"

namespace tidemark {

namespace {

// A shard that has filled this many spans is busy enough to be given huge pages, unless the heap is
// small.
constexpr size_t kBusySpans = 128;
constexpr size_t kLeastDenseHeapBytes = 10 * kMiB;
// A larger block could hold a jmp_buf. glibc scrambles the pointers in one, and scanning by mask,
// unlike WordFilter, does not unscramble them.
constexpr size_t kMaxMaskedConservativeBlock = 192;

ManagedSpan::Scan ChooseScan(const Shape& shape, size_t block_bytes) {
  if (shape.kind == Shape::Kind::kLeaf) return ManagedSpan::Scan::kNever;
  if (block_bytes >= os::PageBytes() && !shape.stays_readable)
    return ManagedSpan::Scan::kThroughKernel;
  const size_t max_masked =
      shape.kind == Shape::Kind::kPrecise ? kWordBits * kWordBytes : kMaxMaskedConservativeBlock;
  return block_bytes <= max_masked ? ManagedSpan::Scan::kByMask : ManagedSpan::Scan::kInPlace;
}

}  // namespace

ManagedSpan* Shard::Acquire(const Shape& shape, size_t size_class, bool in_demand, bool& zeroed) {
  const Backing backing = in_demand && ++spans_filled_ > kBusySpans &&
                                  kSizeClasses[size_class].block_bytes <= kMaxDenseBlock &&
                                  pages_.space.used_bytes() >= kLeastDenseHeapBytes
                              ? Backing::kDense
                              : Backing::kSparse;
  ManagedSpan* span = nullptr;
  for (Pool* pool = pools_.Find(shape.key + size_class);
       span == nullptr && pool != nullptr && !pool->empty();) {
    ManagedSpan& first = *pool->first();
    // A snapshot shares a condemned span's memory, so an empty span is cheaper to write to.
    if (IsCondemned(first) && pages_.space.dirty_bytes() != 0) break;
    Unpool(first);
    if (IsCondemned(first) && !MayRefill(first)) continue;
    IsCondemned(first) ? first.is_refilled.set(true) : MakeYoung(first);
    span = &first;
  }
  zeroed = false;
  if (span == nullptr) {
    if ((span = Adopt(arena_.NewSpan(size_class, backing), shape)) == nullptr) return nullptr;
    zeroed = span->span->zeroed;
  }
  span->owned.set(true);
  return span;
}

// A snapshot's spans stay condemned for all of its marking. If only fresh memory were used
// meanwhile, each cycle would leave more spans with a few survivors in them. The sweep passes over
// a span that a cursor owns, and a client must not be asked about the dead blocks that this leaves.
bool Shard::MayRefill(const ManagedSpan& span) const {
  return may_refill_ && !span.is_traced_by_client &&
         (span.is_refilled.get() || span.HasOnlySurvivors());
}

void Shard::GiveBack(ManagedSpan& span) {
  TIDEMARK_ASSERT(span.shard == this && span.owned.get() && !span.in_pool.get());
  span.owned.set(false);
  span.free_blocks = static_cast<uint32_t>(span.grid.capacity - span.CountAllocated());
  PoolIfRoomy(span);
}

ManagedSpan* Shard::NewBigSpan(const Shape& shape, size_t bytes, size_t alignment) {
  const Backing backing = bytes > 128 * kMiB ? Backing::kSparse : Backing::kDenseInside;
  ManagedSpan* span = Adopt(arena_.NewBigSpan(bytes, alignment, backing), shape);
  if (span == nullptr) return nullptr;
  span->bits()->allocated = 1;
  span->free_blocks = 0;
  return span;
}

void Shard::Free(ManagedBlock block, bool in_cycle) {
  ManagedSpan& span = *block.span;
  BlockBits& bits = span.BitsOf(block.index);
  const uint64_t others = ~BitAt(block.index);
  TIDEMARK_ASSERT(span.IsAllocated(block.index));
  bits.old.set(bits.old.get() & others);
  bits.survived.set(bits.survived.get() & others);
  bits.allocated &= others;
  if (span.owned.get()) return;
  const bool empty = ++span.free_blocks == span.grid.capacity;
  TIDEMARK_ASSERT(span.free_blocks + span.CountAllocated() == span.grid.capacity);
  if (empty && !span.span->has_class() && in_cycle) os::Purge(MemoryOf(*span.span));
  if (IsCondemned(span)) return;
  if (empty && !in_cycle) {
    (span.has_young ? young_ : old_).Remove(&span);
    Release(span);
    return arena_.Trim();
  }
  if (empty) MakeYoung(span);  // So that the next sweep releases it.
  PoolIfRoomy(span);
}

void Shard::Condemn(bool young_only, bool may_refill) {
  TIDEMARK_ASSERT(condemned_.empty());
  may_refill_ = may_refill;
  ++epoch_;
  young_only_ = young_only;
  young_.MoveAllTo(condemned_);
  if (!young_only) old_.MoveAllTo(condemned_);
}

Shard::Fate Shard::TakeBackSwept(ManagedSpan& span, size_t allocated_blocks, bool has_young,
                                 bool fallow) {
  TIDEMARK_ASSERT(!span.owned.get() && allocated_blocks == span.CountAllocated());
  condemned_.Remove(&span);
  span.is_refilled.set(false);
  if (allocated_blocks == 0) return Release(span) ? Fate::kReleasedWithPage : Fate::kReleased;
  span.epoch = epoch_;
  span.has_young = has_young;
  span.free_blocks = static_cast<uint32_t>(span.grid.capacity - allocated_blocks);
  (has_young ? young_ : old_).PushBack(&span);
  fallow ? Unpool(span) : PoolIfRoomy(span);
  return span.in_pool.get() ? Fate::kPooled : Fate::kKept;
}

void Shard::TakeBackUnswept(ManagedSpan& span) {
  if (!span.owned.get()) {
    TakeBackSwept(span, span.CountAllocated(), /*has_young=*/true);
    return;
  }
  condemned_.Remove(&span);
  span.is_refilled.set(false);
  span.epoch = epoch_;
  span.has_young = true;
  young_.PushBack(&span);
}

void Shard::FreeSpareRecords() {
  for (size_t words = 0; words < spare_records_.size(); ++words) {
    while (ManagedSpan* record = spare_records_[words].PopFront()) {
      pages_.metadata.Free(record, ManagedSpan::RecordBytes(words));
    }
  }
}

ManagedSpan* Shard::Adopt(Span* span, const Shape& shape) {
  if (span == nullptr) return nullptr;
  void*& live_map = span->page->extension;
  if (live_map == nullptr) live_map = pages_.metadata.NewArray<LiveMap>(1);
  // A spare record's bits are all zero, as its span was empty.
  const size_t words = DivideUp(span->grid.capacity, kWordBits);
  void* memory = live_map != nullptr ? spare_records_[words].PopFront() : nullptr;
  if (live_map != nullptr && memory == nullptr) {
    memory = pages_.metadata.Allocate(ManagedSpan::RecordBytes(words));
  }
  if (memory == nullptr) {
    ReleaseMemory(*span);
    return nullptr;
  }
  auto* record = new (memory) ManagedSpan;
  record->grid = span->grid;
  record->blocks_bytes = span->grid.blocks().size();
  record->live_map = static_cast<LiveMap*>(live_map);
  record->first_segment = span->first_segment;
  record->scan = ChooseScan(shape, span->grid.block_bytes);
  record->conservative = shape.kind == Shape::Kind::kConservative;
  record->is_padded = shape.padding != 0;
  record->is_traced_by_client = shape.is_traced_by_client;
  if (record->scan == ManagedSpan::Scan::kByMask) {
    record->pointer_mask = shape.PointerMask(0, record->PointerWords(0).size() / kWordBytes);
  }
  record->epoch = epoch_;
  record->free_blocks = static_cast<uint32_t>(span->grid.capacity);
  record->shape = &shape;
  record->span = span;
  record->shard = this;
  young_.PushBack(record);
  // Release: pairs with ManagedSpan::Of, so that a marker cannot see a half-built record.
  span->extension.store(record, std::memory_order_release);
  return record;
}

void Shard::MakeYoung(ManagedSpan& span) {
  span.epoch = epoch_;
  if (std::exchange(span.has_young, true)) return;
  old_.Remove(&span);
  young_.PushBack(&span);
}

void Shard::PoolIfRoomy(ManagedSpan& span) {
  if (span.in_pool.get() || !span.span->has_class() || !span.IsRoomyWith(span.free_blocks)) return;
  Pool* pool = pools_.FindOrAdd(PoolKey(span));
  if (pool == nullptr) return;
  pool->PushBack(&span);
  span.in_pool.set(true);
}

void Shard::Unpool(ManagedSpan& span) {
  if (!span.in_pool.get()) return;
  span.in_pool.set(false);
  pools_.Find(PoolKey(span))->Remove(&span);
}

bool Shard::Release(ManagedSpan& span) {
  TIDEMARK_ASSERT(span.CountAllocated() == 0 && span.attachments == nullptr);
  Unpool(span);
  spare_records_[span.words()].PushFront(&span);
  return ReleaseMemory(*span.span);
}

bool Shard::ReleaseMemory(Span& span) {
  auto* live_map = static_cast<LiveMap*>(span.page->extension);
  if (!arena_.Release(span)) return false;
  pages_.metadata.DeleteArray(live_map, 1);
  return true;
}

}  // namespace tidemark
