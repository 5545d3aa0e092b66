#include "allocator/address_space.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/os.h"

namespace tidemark {
namespace {

// Purging unmaps only free runs of this length (32 MiB) or more, since each hole adds a mapping and
// the kernel limits their number.
constexpr size_t kUnmappedRunGranules = 16;
constexpr size_t kMappedAheadGranules = 32;

}  // namespace

AddressSpace::AddressSpace(Range window, SpanTable& table, MetadataArena& metadata)
    : window_(window), table_(table) {
  const size_t words = DivideUp(window.size() >> kGranuleShift, kWordBits);
  auto* storage = metadata.NewArray<uint64_t>(3 * words);
  if (storage == nullptr) return;
  granules_ = window.size() >> kGranuleShift;
  used_ = Bitmap(storage);
  dirty_ = Bitmap(storage + words);
  mapped_ = Bitmap(storage + 2 * words);
}

AddressSpace::~AddressSpace() {
  ForEachMappedRange([](Range memory) { os::Unmap(memory); });
}

std::optional<AddressSpace::Extent> AddressSpace::Acquire(size_t bytes, size_t alignment,
                                                          Backing backing) {
  if (bytes > window_.size() || alignment > window_.size()) return std::nullopt;
  const size_t count = bytes >> kGranuleShift;
  Locked locked(lock_);
  while (true) {
    size_t first = FindMostDirty(count, alignment);
    if (first == granules_) first = FindFree(count, alignment);
    if (first + count > granules_) return std::nullopt;
    const os::MapResult result = Map(first, first + count);
    if (result == os::MapResult::kMapped) return Take(first, first + count, backing);
    if (result == os::MapResult::kNoMemory) return std::nullopt;
  }
}

std::optional<AddressSpace::Extent> AddressSpace::AcquireAt(Range memory, Backing backing) {
  if (!window_.Contains(memory)) return std::nullopt;
  const size_t first = GranuleOf(memory.start), end = GranuleOf(memory.end);
  Locked locked(lock_);
  if (used_.Find(true, first, end) != end || Map(first, end) != os::MapResult::kMapped) {
    return std::nullopt;
  }
  return Take(first, end, backing);
}

void AddressSpace::Release(Range memory, bool dirty) {
  const size_t first = GranuleOf(memory.start), end = GranuleOf(memory.end);
  Locked locked(lock_);
  TIDEMARK_ASSERT(used_.Count(first, end) == end - first && dirty_.Count(first, end) == 0);
  used_.Clear(first, end);
  used_granules_.subtract(end - first);
  if (!dirty) return;
  dirty_.Set(first, end);
  dirty_granules_.add(end - first);
}

// Moves one granule at a time: mremap cannot cross mappings, and huge-page advice splits them.
void AddressSpace::MoveAndRelease(Range from, uintptr_t to) {
  Locked locked(lock_);
  for (uintptr_t at = from.start; at < from.end; at += kGranuleBytes, to += kGranuleBytes) {
    const size_t granule = GranuleOf(at);
    if (os::Call(SYS_mremap, at, kGranuleBytes, kGranuleBytes, MREMAP_MAYMOVE | MREMAP_FIXED, to) >
        0) {
      mapped_.Clear(granule);
    } else {
      // A failed mremap may have unmapped its target already.
      if (os::MapAt(Range::Sized(to, kGranuleBytes)) == os::MapResult::kNoMemory &&
          os::Call(SYS_madvise, to, kGranuleBytes, MADV_NORMAL) != 0) {
        os::Fatal("the kernel dropped a mapping during realloc", to);
      }
      std::memcpy(At(to), At(at), kGranuleBytes);
      dirty_.Set(granule);
      dirty_granules_.add(1);
    }
    used_.Clear(granule);
    used_granules_.subtract(1);
  }
}

bool AddressSpace::Prefault() {
  Locked purging(purge_lock_);
  size_t granule = 0;
  {
    Locked locked(lock_);
    granule = FindBit(0, granules_, [&](size_t word) {
      lock_.AssertHeld();
      return ~(used_.words()[word] | dirty_.words()[word]);
    });
    if (granule == granules_) return false;
    // A thread that extended the mapping meanwhile would have to wait for the page fault.
    if (!mapped_.Test(granule)) {
      const size_t end = used_.Find(
          true, granule,
          mapped_.Find(true, granule, std::min(granules_, granule + kMappedAheadGranules)));
      if (Map(granule, end) != os::MapResult::kMapped) return false;
      os::AdviseHugePages(MemoryOf(granule, end), true);
    }
    used_.Set(granule);
  }
  const Range memory = MemoryOf(granule, granule + 1);
  os::AdviseHugePages(memory, true);
  for (uintptr_t at = memory.start; at < memory.end; at += os::PageBytes())
    *At<volatile char>(at) = 0;
  Locked locked(lock_);
  used_.Clear(granule);
  dirty_.Set(granule);
  dirty_granules_.add(1);
  return true;
}

// The system calls are slow, so `lock_` is not held for them.
size_t AddressSpace::Purge(size_t bytes) {
  if (dirty_bytes() == 0) return 0;
  Locked purging(purge_lock_);
  size_t purged = 0;
  while (purged < bytes) {
    const auto [memory, dirty_bytes, unmaps] =
        SetAsideForPurge(DivideUp(bytes - purged, kGranuleBytes));
    if (dirty_bytes == 0) break;
    const bool unmapped = unmaps && os::Unmap(memory);
    if (!unmapped) os::Purge(memory);
    purged += dirty_bytes;
    Locked locked(lock_);
    used_.Clear(GranuleOf(memory.start), GranuleOf(memory.end));
    if (unmapped) mapped_.Clear(GranuleOf(memory.start), GranuleOf(memory.end));
  }
  return purged;
}

AddressSpace::SetAside AddressSpace::SetAsideForPurge(size_t wanted) {
  Locked locked(lock_);
  size_t first = 0, end = 0;
  dirty_.ForEachRun(true, 0, frontier_.get(), [&](size_t from, size_t to) {
    first = to - std::min(wanted, to - from);
    end = to;
  });
  if (first == end) return {};
  const size_t dirty_bytes = (end - first) * kGranuleBytes,
               free_end = used_.Find(true, end, frontier_.get());
  const bool unmaps = free_end - first >= kUnmappedRunGranules;
  if (unmaps) end = mapped_.Find(false, end, free_end);
  MarkClean(first, end);
  used_.Set(first, end);
  return {MemoryOf(first, end), dirty_bytes, unmaps};
}

void AddressSpace::UnmapAllFree() {
  Locked locked(lock_);
  used_.ForEachRun(false, 0, frontier_.get(), [&](size_t first, size_t end) {
    lock_.AssertHeld();
    Unmap(first, end);
  });
}

bool AddressSpace::Owns(uintptr_t address) {
  if (!extent().Contains(address)) return false;
  Locked locked(lock_);
  return mapped_.Test(GranuleOf(address));
}

void AddressSpace::ForEachMappedRange(absl::FunctionRef<void(Range)> visit) {
  Locked locked(lock_);
  mapped_.ForEachRun(true, 0, frontier_.get(),
                     [&](size_t first, size_t end) { visit(MemoryOf(first, end)); });
}

size_t AddressSpace::AlignGranule(size_t granule, size_t alignment) const {
  return GranuleOf(AlignUp(MemoryOf(granule, granule).start, alignment));
}

// Finds `count` free granules that begin at a run of dirty ones. Prefers the place with the most
// dirty granules, then the shortest run. Returns granules_ if there is none.
size_t AddressSpace::FindMostDirty(size_t count, size_t alignment) const {
  if (dirty_granules_.get() == 0 || alignment > kGranuleBytes) return granules_;
  size_t best = granules_, best_dirty = 0, best_length = 0;
  dirty_.ForEachRun(true, 0, frontier_.get(), [&](size_t first, size_t end) {
    lock_.AssertHeld();
    const size_t stop = first + count;
    if (stop > granules_ || used_.Find(true, first, stop) != stop) return;
    const size_t dirty = dirty_.Count(first, stop);
    if (dirty > best_dirty || (dirty == best_dirty && end - first < best_length)) {
      best = first;
      best_dirty = dirty;
      best_length = end - first;
    }
  });
  return best;
}

size_t AddressSpace::FindFree(size_t count, size_t alignment) const {
  size_t first = 0;
  while (true) {
    first = AlignGranule(used_.Find(false, first, granules_), alignment);
    if (first + count > granules_) return granules_;
    const size_t obstacle = used_.Find(true, first, first + count);
    if (obstacle == first + count) return first;
    first = obstacle;
  }
}

// On kOccupied, the run that collided is marked as used for good, so that a retry looks elsewhere.
os::MapResult AddressSpace::Map(size_t first, size_t end) {
  os::MapResult result = os::MapResult::kMapped;
  mapped_.ForEachRun(false, first, end, [&](size_t from, size_t to) {
    if (result != os::MapResult::kMapped) return;
    const Range memory = MemoryOf(from, to);
    result = os::MapAt(memory);
    if (result == os::MapResult::kMapped && !table_.Cover(memory.end)) {
      os::Unmap(memory);
      result = os::MapResult::kNoMemory;
    }
    if (result == os::MapResult::kNoMemory) return;
    (result == os::MapResult::kMapped ? mapped_ : used_).Set(from, to);
    if (result == os::MapResult::kMapped) frontier_.set(std::max(frontier_.get(), to));
  });
  return result;
}

AddressSpace::Extent AddressSpace::Take(size_t first, size_t end, Backing backing) {
  Extent extent{MemoryOf(first, end), dirty_.Count(first, end) * kGranuleBytes, 0};
  for (size_t granule = first; granule < std::min(end, first + kWordBits); ++granule) {
    if (dirty_.Test(granule)) extent.dirty_granules |= BitAt(granule - first);
  }
  const Range huge = backing == Backing::kDense         ? extent.memory
                     : backing == Backing::kDenseInside ? MemoryOf(first + 1, end - 1)
                                                        : Range{};
  dirty_.ForEachRun(false, first, end, [&](size_t from, size_t to) {
    const Range clean = MemoryOf(from, to);
    if (!huge.Contains(clean)) os::AdviseHugePages(clean, false);
    os::AdviseHugePages(clean.Intersect(huge), true);
  });
  MarkClean(first, end);
  used_.Set(first, end);
  used_granules_.add(end - first);
  return extent;
}

void AddressSpace::Unmap(size_t first, size_t end) {
  mapped_.ForEachRun(true, first, end, [&](size_t from, size_t to) {
    lock_.AssertHeld();
    if (!os::Unmap(MemoryOf(from, to))) return;
    mapped_.Clear(from, to);
    MarkClean(from, to);
  });
}

void AddressSpace::MarkClean(size_t first, size_t end) {
  dirty_granules_.subtract(dirty_.Count(first, end));
  dirty_.Clear(first, end);
}

}  // namespace tidemark
