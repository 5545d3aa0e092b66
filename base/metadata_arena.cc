#include "base/metadata_arena.h"

#include <bit>
#include <cstring>

#include "base/os.h"

namespace tidemark {
namespace {

constexpr size_t kGrowthBytes = 256 * kKiB;
// An arena this large grows in huge pages, since markers read its records at random.
constexpr size_t kHugeFromBytes = 8 * kMiB;
// Records this large take whole OS pages, which go back to the kernel when they are freed.
constexpr size_t kPurgedBytes = 256 * kKiB;

constexpr size_t kBatchLines = 64;

constinit Relaxed<uint32_t> threads_seen;
constinit thread_local uint32_t thread_number = 0;

struct Bin {
  size_t index;
  size_t bytes;
};

// Sizes are multiples of 64 bytes up to 512, then four to each doubling: 640, 768, 896, 1024, ...
Bin BinFor(size_t bytes) {
  const size_t lines = DivideUp(std::max<size_t>(bytes, 1), kCacheLineBytes);
  const size_t shift = std::bit_width((lines - 1) >> 3);
  const size_t steps = ((lines - 1) >> shift) + 1;
  return {4 * shift + steps, (steps << shift) * kCacheLineBytes};
}

}  // namespace

MetadataArena::~MetadataArena() { os::Unmap(mapped()); }

void* MetadataArena::Allocate(size_t bytes) {
  if (bytes > window_.size()) return nullptr;
  const Bin bin = BinFor(bytes);
  void* record = nullptr;
  if (bin.index <= kMaxLaneLines) {
    record = TakeFromLane(bin.index);
    return record != nullptr ? std::memset(record, 0, bin.bytes) : nullptr;
  }
  {
    Locked locked(lock_);
    if (free_[bin.index].count == 0) return At(Extend(bin.bytes));
    record = free_[bin.index].Pop();
  }
  used_bytes_.add(bin.bytes);
  std::memset(record, 0, bin.bytes >= kPurgedBytes ? sizeof(FreeRecord) : bytes);
  return record;
}

void MetadataArena::Free(void* memory, size_t bytes) {
  TIDEMARK_ASSERT(mapped().Contains(Range::Sized(AddressOf(memory), bytes)));
  const Bin bin = BinFor(bytes);
  if (bin.index <= kMaxLaneLines) return ReturnToLane(memory, bin.index);
  if (bin.bytes >= kPurgedBytes) os::Purge(Range::Sized(AddressOf(memory), bin.bytes));
  used_bytes_.subtract(bin.bytes);
  Locked locked(lock_);
  free_[bin.index].Push(memory);
}

MetadataArena::Lane& MetadataArena::OwnLane() {
  if (thread_number == 0) thread_number = threads_seen.add(1);
  return lanes_[thread_number % lanes_.size()];
}

void* MetadataArena::TakeFromLane(size_t lines) {
  const size_t bytes = lines * kCacheLineBytes;
  Lane& lane = OwnLane();
  Locked lane_locked(lane.lock);
  FreeList& own = lane.free[lines - 1];
  if (own.count != 0) return own.Pop();
  Locked locked(lock_);
  while (own.count < kBatchLines / lines && free_[lines].count != 0) own.Push(free_[lines].Pop());
  used_bytes_.add(own.count * bytes);
  for (uintptr_t fresh = 0; own.count < kBatchLines / lines && (fresh = Extend(bytes)) != 0;) {
    own.Push(At(fresh));
  }
  return own.count != 0 ? own.Pop() : nullptr;
}

void MetadataArena::ReturnToLane(void* memory, size_t lines) {
  Lane& lane = OwnLane();
  Locked lane_locked(lane.lock);
  FreeList& own = lane.free[lines - 1];
  own.Push(memory);
  const size_t batch = kBatchLines / lines;
  if (own.count < 2 * batch) return;
  Locked locked(lock_);
  while (own.count > batch) free_[lines].Push(own.Pop());
  used_bytes_.subtract(batch * lines * kCacheLineBytes);
}

uintptr_t MetadataArena::Extend(size_t bytes) {
  const uintptr_t start = bytes >= kPurgedBytes ? AlignUp(next_, os::PageBytes()) : next_;
  // Large records stay mostly untouched. Their growth never ends on a granule, so a huge page
  // begins only after a run of small records, and few large ones come to lie in one.
  const bool is_large = bytes >= kPurgedBytes;
  const bool huge =
      !is_large && mapped().size() >= kHugeFromBytes && mapped_end_.get() % kGranuleBytes == 0;
  uintptr_t end = AlignUp(start + bytes, huge ? kGranuleBytes : kGrowthBytes);
  if (is_large && end % kGranuleBytes == 0) end += kGrowthBytes;
  const Range growth{mapped_end_.get(), start + bytes <= mapped_end_.get() ? 0 : end};
  if (!growth.empty()) {
    if (growth.end > window_.end || os::MapAt(growth) != os::MapResult::kMapped) return 0;
    os::AdviseHugePages(growth, huge);
    mapped_end_.set(growth.end);
  }
  next_ = start + bytes;
  used_bytes_.add(bytes);
  return start;
}

}  // namespace tidemark
