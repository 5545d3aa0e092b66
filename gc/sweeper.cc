#include "gc/sweeper.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>

namespace tidemark {

// Disarming blocks the host's mmap calls, so each system call covers at most this much.
constexpr size_t kMaxDisarmedRun = 16 * kMiB;
constexpr size_t kLiveBytesPerFallowByte = 8;

namespace {

[[gnu::always_inline]] inline void PrefetchRecords(const ManagedSpan& span) {
  for (size_t at = 0; at < ManagedSpan::RecordBytes(span.words()); at += kCacheLineBytes)
    __builtin_prefetch(At(AddressOf(&span) + at));
  __builtin_prefetch(span.span);
  __builtin_prefetch(&span.span->page);
}

}  // namespace

void Sweeper::Sweep(Cycle cycle, const MemoryMap& map, SweepObserver* observer, size_t workers,
                    Stats& stats) {
  protecting_map_ = map.ProtectsAnyOf(heap_.window()) ? &map : nullptr;
  heap_.ForEachRegion([&](Region& region) {
    std::array<const Shard*, Region::kMaxShards> shards;
    size_t count = 0;
    region.ForEachShard([&](const Shard& shard) {
      if (!shard.condemned().empty()) shards[count++] = &shard;
    });
    workers_.ForEachIndex(
        observer != nullptr ? 1 : std::min(workers, count), count,
        [&](size_t, size_t index) { SweepShard(*shards[index], cycle, observer, stats); });
    region.SetLiveBytes(region.kept_bytes);
    stats.live_bytes += region.kept_bytes;
  });
  if (!cycle.young)
    fallow_allowance_.set(static_cast<int64_t>(stats.live_bytes / kLiveBytesPerFallowByte));
}

void Sweeper::SweepShard(const Shard& shard, Cycle cycle, SweepObserver* observer, Stats& stats) {
  // In order of address, one system call disarms many spans, and threads refill them in that order.
  struct Entry {
    uintptr_t start;
    ManagedSpan* span;
  };
  Vector<Entry> order(heap_.metadata());
  shard.condemned().ForEach([&](ManagedSpan& span) { order.PushBack({span.grid.start, &span}); });
  std::ranges::sort(order, {}, &Entry::start);

  Harvest harvest{ReclaimLog(heap_.metadata())};
  // `order` lacks some spans if memory is exhausted.
  for (size_t i = 0;
       ManagedSpan* span = i < order.size() ? order[i].span : shard.condemned().first(); ++i) {
    if (i + 1 < order.size()) PrefetchRecords(*order[i + 1].span);
    if (span->grid.start != harvest.reused.end || harvest.reused.end % kMaxDisarmedRun == 0)
      Disarm(harvest);
    SweepSpan(*span, cycle, observer, harvest);
  }
  Disarm(harvest);

  Locked locked(lock_);
  harvest.log.Take([&](const ReclaimLog::Entry& entry) { log_.Add(entry); });
  Region& region = shard.region();
  region.reclaimed_blocks.add(harvest.blocks);
  region.reclaimed_bytes.add(harvest.bytes);
  region.kept_bytes -= std::min(region.kept_bytes, harvest.bytes);
  stats.reclaimed_blocks += harvest.blocks;
  stats.reclaimed_bytes += harvest.bytes;
  stats.reclaimed_pages += harvest.pages;
}

void Sweeper::KeepAll() {
  heap_.ForEachShard([&](Shard& shard) {
    while (ManagedSpan* span = shard.condemned().first()) {
      Locked locked(shard.lock());
      shard.TakeBackUnswept(*span);
    }
  });
}

void Sweeper::SweepSpan(ManagedSpan& span, Cycle cycle, SweepObserver* observer, Harvest& harvest) {
  Shard& shard = *span.shard;
  std::array<uint64_t, LiveMap::kWordsPerSegment> dead;
  size_t dead_blocks = 0, live_blocks = 0;
  uint64_t any_old = 0, any_young = 0;
  shard.lock().LetOthersGoFirst();
  Locked locked(shard.lock());
  if (span.owned.get()) return shard.TakeBackUnswept(span);
  const bool all_dead = span.live_map->live_bytes(cycle) == 0 && !(cycle.young && span.has_old) &&
                        !span.is_refilled.get();
  for (size_t word = 0; word < span.words(); ++word) {
    BlockBits& bits = span.bits()[word];
    const uint64_t live = all_dead ? 0 : span.LiveBits(cycle, word);
    const uint64_t old = live & bits.survived.get();
    dead[word] = bits.allocated & ~live;
    bits.old.set(old);
    // No marker has seen a refilled span's new blocks, so they do not age.
    bits.survived.set(span.is_refilled.get() ? old : live);
    // Relaxed: the shard's lock keeps the span's next owner from racing with this store.
    bits.allocated.store(live, std::memory_order_relaxed);
    dead_blocks += std::popcount(dead[word]);
    live_blocks += std::popcount(live);
    any_old |= old;
    any_young |= live & ~old;
  }
  span.has_old = any_old != 0;
  if (dead_blocks != 0) {
    if (protecting_map_ != nullptr || os::restrictions.guard_regions.get())
      Unprotect(span, {dead.data(), span.words()});
    if (observer != nullptr && span.shape->key == kTracedShape.key) {
      observer->OnReclaim(span, {dead.data(), span.words()});
    } else {
      const Page& page = *span.span->page;
      harvest.log.Add({page.memory, page.type, &shard.region(), dead_blocks,
                       dead_blocks * span.grid.block_bytes});
    }
    heap_.Unreserve(shard.region(), dead_blocks * span.grid.block_bytes);
    harvest.blocks += dead_blocks;
    harvest.bytes += dead_blocks * span.grid.block_bytes;
  }
  const Range memory = MemoryOf(*span.span);
  const bool fallow = cycle.young && any_young == 0 && LeavesFallow(span, live_blocks);
  const Shard::Fate fate = shard.TakeBackSwept(span, live_blocks, any_young != 0, fallow);
  if (fate == Shard::Fate::kReleasedWithPage) ++harvest.pages;
  // Under the lock, even a released span's record is still there.
  if (fate == Shard::Fate::kKept) return;
  harvest.reused = harvest.reused.Hull(memory);
  harvest.were_filled &= span.grid.block_bytes <= os::PageBytes() &&
                         !span.IsRoomyWith(span.grid.capacity - live_blocks - dead_blocks);
  if (std::exchange(span.armed, false)) harvest.armed = harvest.armed.Hull(memory);
}

// Whether to leave a span's free blocks unused (*fallow*), which is allowed for up to 1/8 of the
// live heap. Filling gaps between old blocks makes every young cycle arm, scan and disarm them.
bool Sweeper::LeavesFallow(const ManagedSpan& span, size_t live_blocks) {
  const size_t free_blocks = span.grid.capacity - live_blocks;
  const auto free_bytes = static_cast<int64_t>(free_blocks * span.grid.block_bytes);
  const bool mostly_empty = 4 * live_blocks < span.grid.capacity;
  if (mostly_empty || !span.IsRoomyWith(free_blocks) || free_bytes > fallow_allowance_.get()) {
    return false;
  }
  fallow_allowance_.subtract(free_bytes);
  return true;
}

// The host may have protected part of a block that is now dead. Its next user must not fault.
void Sweeper::Unprotect(const ManagedSpan& span, std::span<const uint64_t> dead) const {
  for (size_t word = 0; word < dead.size(); ++word) {
    ForEachBit(dead[word], [&](size_t bit) {
      const Range pages = span.grid.Block(word * kWordBits + bit).Inward(os::PageBytes());
      os::RemoveGuards(pages);
      if (pages.empty() || protecting_map_ == nullptr) return;
      for (const Mapping& mapping : protecting_map_->Overlapping(pages)) {
        if (!mapping.is_protected()) continue;
        const Range part = mapping.range.Intersect(pages);
        os::Call(SYS_mprotect, part.start, part.size(), PROT_READ | PROT_WRITE);
      }
    });
  }
}

// Allocating from armed memory would take a fault on every card.
void Sweeper::Disarm(Harvest& harvest) {
  if (!harvest.armed.empty() && tracker_.is_open())
    harvest.were_filled ? tracker_.DisarmResident(harvest.armed) : tracker_.Disarm(harvest.armed);
  harvest.reused = harvest.armed = {};
  harvest.were_filled = true;
}

}  // namespace tidemark
