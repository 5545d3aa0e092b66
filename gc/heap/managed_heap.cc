#include "gc/heap/managed_heap.h"

#include <cerrno>

#include "base/os.h"

namespace tidemark {

namespace {

// This many unregistered records are kept unused, so that a stale handle is still refused.
constexpr size_t kRegionsKeptStale = 64;
constexpr int kRegionKeyShift = 40;
constexpr uint64_t kRegionIds = (uint64_t{1} << 23) - 1;
// Purging holds locks that allocating threads need, so it goes in short steps.
constexpr size_t kPurgeStepBytes = 2 * kMiB;

}  // namespace

ManagedHeap::ManagedHeap(size_t window_bytes)
    : pages_(window_bytes), shard_count_(std::min(os::CoreCount(), Region::kMaxShards)) {}

Region* ManagedHeap::Register(const RegionSettings& settings) {
  Locked locked(lock_);
  Region* region = nullptr;
  if (spare_region_count_ > kRegionsKeptStale) {
    region = spare_regions_.PopFront();
    --spare_region_count_;
  } else if ((region = NewRegionRecord()) == nullptr) {
    return nullptr;
  }
  region->spare_ = false;
  region->settings_ = settings;
  region->reclaimed_blocks.set(0);
  region->reclaimed_bytes.set(0);
  region->live_bytes.set(0);
  region->SetLimit(settings.first_limit_bytes);
  // An id stays with its record, and a record is reused only when no cursor has its key.
  if (region->id_ == 0) region->id_ = ++regions_registered_;
  region->key_.set(region->id_ << kRegionKeyShift);
  region->entered_ = 0;
  return region;
}

Region* ManagedHeap::NewRegionRecord() {
  Region* region = regions_registered_ < kRegionIds ? metadata().New<Region>() : nullptr;
  if (region == nullptr) return nullptr;
  region->shards_[0] = metadata().New<Shard>(*region, pages_);
  if (region->shards_[0] == nullptr) {
    metadata().Delete(region);
    return nullptr;
  }
  region->next_ = first_region_;
  return first_region_ = region;
}

int ManagedHeap::Unregister(Region& region) {
  uint32_t threads = 0;
  if (!region.entered_.compare_exchange_strong(threads, Region::kClosed)) {
    return threads == Region::kClosed ? EINVAL : EBUSY;
  }
  region.key_.set(Region::kClosedKey);
  return 0;
}

bool ManagedHeap::IsRegion(const void* handle) const {
  return AddressOf(handle) % alignof(Region) == 0 &&
         pages_.metadata.mapped().Contains(Range::Sized(AddressOf(handle), sizeof(Region))) &&
         static_cast<const Region*>(handle)->self_ == handle;
}

Mutator* ManagedHeap::AcquireMutator() {
  Locked locked(lock_);
  Mutator* mutator = idle_mutators_.PopFront();
  if (mutator == nullptr) {
    const size_t shard = mutators_made_++ % shard_count_;
    mutator = metadata().New<Mutator>(*this, shard, displacing_locks_[shard]);
  }
  if (mutator != nullptr) mutators_.PushBack(mutator);
  return mutator;
}

void ManagedHeap::ReleaseMutator(Mutator& mutator) {
  mutator.RetireCursors();
  mutator.slices_owed = 0;
  Locked locked(lock_);
  mutators_.Remove(&mutator);
  idle_mutators_.PushFront(&mutator);
}

void ManagedHeap::Free(ManagedBlock block) {
  Shard& shard = *block.span->shard;
  shard.lock().AssertHeld();
  Unreserve(shard.region(), block.span->grid.block_bytes);
  shard.Free(block, in_cycle_ || pages_.holds_spans());
}

size_t ManagedHeap::Reserve(Region& region, size_t unit, size_t wanted) {
  const size_t granted = region.Reserve(unit, wanted);
  used_.add(granted);
  allocated_.add(granted);
  return granted;
}

void ManagedHeap::Unreserve(Region& region, size_t bytes) {
  region.Unreserve(bytes);
  used_.subtract(bytes);
}

Shard& ManagedHeap::ShardOf(Region& region, size_t number) {
  std::atomic<Shard*>& slot = region.shards_[number];
  if (slot == nullptr && !Lock::ThreadHoldsAll()) {
    Locked locked(lock_);
    if (slot == nullptr) slot = metadata().New<Shard>(region, pages_);
  }
  return *(slot != nullptr ? slot : region.shards_[0]);
}

Cycle ManagedHeap::BeginCycle(bool young) {
  in_cycle_ = true;
  last_cycle_ += 2;
  if (last_cycle_ == 0) last_cycle_ = 2;  // Fresh live maps have number zero.
  return {last_cycle_, young};
}

void ManagedHeap::EndCycle() {
  in_cycle_ = false;
  RecycleEmptyRegions();
}

void ManagedHeap::Condemn(Cycle cycle, bool for_snapshot) {
  Locked locked(lock_);
  mutators_.ForEach([](Mutator& mutator) { mutator.RetireCursors(); });
  ForEachRegion([&](Region& region) {
    region.kept_bytes = region.used_bytes();
    region.ForEachShard([&](Shard& shard) {
      Locked shard_locked(shard.lock());
      shard.Condemn(cycle.young, /*may_refill=*/for_snapshot);
    });
  });
}

size_t ManagedHeap::MarkedBytes(Cycle cycle) const {
  size_t bytes = 0;
  ForEachShard([&](Shard& shard) {
    Locked locked(shard.lock());
    shard.arena().ForEachPage([&](const Page& page) {
      if (page.extension != nullptr)
        bytes += static_cast<const LiveMap*>(page.extension)->live_bytes(cycle);
    });
  });
  return bytes;
}

void ManagedHeap::Trim(size_t kept_bytes) {
  pages_.budget.SetFloor(std::max(kept_bytes, DirtyBudget::kFloorBytes));
  const auto over = [&] { return pages_.dirty_bytes() > kept_bytes || kept_bytes == 0; };
  while (over() && pages_.space.Purge(kPurgeStepBytes) != 0) pages_.space.LetOthersGoFirst();
  ForEachShard([&](Shard& shard) {
    while (over()) {
      shard.lock().LetOthersGoFirst();
      Locked locked(shard.lock());
      if (shard.PurgeSegments(kPurgeStepBytes) != 0) continue;
      shard.FreeSpareRecords();
      break;
    }
  });
}

void ManagedHeap::RecycleEmptyRegions() {
  ForEachRegion([&](Region& region) {
    if (region.is_open()) return;
    Locked locked(lock_);
    if (region.is_open() || region.spare_ || region.used_bytes() != 0) return;
    bool empty = true;
    region.ForEachShard([&](Shard& shard) {
      Locked shard_locked(shard.lock());
      empty = empty && shard.empty();
    });
    if (!empty) return;
    region.spare_ = true;
    spare_regions_.PushBack(&region);
    ++spare_region_count_;
  });
}

void ManagedHeap::ForEachLock(LockVisitor visit) {
  visit(lock_);
  for (Lock& lock : displacing_locks_) visit(lock);
  ForEachShard([&](Shard& shard) { visit(shard.lock()); });
}

// Needs no lock, since the child has one thread.
void ManagedHeap::ResetAfterFork(const Mutator* survivor,
                                 const Region* entered) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  mutators_.ForEach([&](Mutator& mutator) {
    if (&mutator == survivor) return;
    mutator.AbandonCursors();
    ReleaseMutator(mutator);
  });
  ForEachRegion([&](Region& region) {
    if (region.entered_ != Region::kClosed) region.entered_ = &region == entered ? 1 : 0;
  });
}

}  // namespace tidemark
