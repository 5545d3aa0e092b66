#ifndef TIDEMARK_ALLOCATOR_ADDRESS_SPACE_H_
#define TIDEMARK_ALLOCATOR_ADDRESS_SPACE_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "allocator/geometry.h"
#include "allocator/span_table.h"
#include "base/bits.h"
#include "base/lock.h"
#include "base/metadata_arena.h"
#include "base/relaxed.h"

namespace tidemark {

// Whether memory is expected to be used throughout (dense). Only dense memory gets huge pages.
enum class Backing : uint8_t {
  kSparse,
  kDense,
  // Dense except the first and last granule: stacks and buffers often use only one end.
  kDenseInside,
};

// Hands out a window's address space in 2 MiB granules. A free granule is dirty (perhaps resident),
// clean (zero) or unmapped. Dirty ones are reused first, to avoid page faults.
class AddressSpace {
 public:
  struct Extent {
    Range memory;
    size_t dirty_bytes;
    uint64_t dirty_granules;  // A bit for each of the first 64 granules.
  };

  AddressSpace(Range window, SpanTable& table, MetadataArena& metadata);
  ~AddressSpace();

  std::optional<Extent> Acquire(size_t bytes, size_t alignment, Backing backing);
  std::optional<Extent> AcquireAt(Range memory, Backing backing);
  void Release(Range memory, bool dirty);

  // Moves the contents of `from` to `to` without copying them, and releases `from`.
  void MoveAndRelease(Range from, uintptr_t to);

  // Makes one clean granule resident, as a huge page, and so dirty. False if there is none.
  bool Prefault();

  // Returns dirty granules to the kernel, highest address first. The result is the bytes purged.
  size_t Purge(size_t bytes);
  void LetOthersGoFirst() const { lock_.LetOthersGoFirst(); }
  // Makes room under a limit on the address space, such as `ulimit -v`.
  void UnmapAllFree();

  // False for someone else's mapping inside the window.
  bool Owns(uintptr_t address);
  void ForEachMappedRange(absl::FunctionRef<void(Range)> visit);

  // A range that contains every granule ever handed out.
  Range extent() const { return MemoryOf(0, frontier_.get()); }
  Range window() const { return window_; }
  size_t dirty_bytes() const { return dirty_granules_.get() * kGranuleBytes; }
  size_t used_bytes() const { return used_granules_.get() * kGranuleBytes; }
  void ForEachLock(LockVisitor visit) {
    visit(purge_lock_);
    visit(lock_);
  }

 private:
  size_t GranuleOf(uintptr_t address) const { return (address - window_.start) >> kGranuleShift; }
  Range MemoryOf(size_t first, size_t end) const {
    return {window_.start + (first << kGranuleShift), window_.start + (end << kGranuleShift)};
  }

  size_t AlignGranule(size_t granule, size_t alignment) const;
  size_t FindMostDirty(size_t count, size_t alignment) const TIDEMARK_REQUIRES(lock_);
  size_t FindFree(size_t count, size_t alignment) const TIDEMARK_REQUIRES(lock_);
  struct SetAside {
    Range memory;
    size_t dirty_bytes;
    bool is_to_be_unmapped;
  };
  // Marks up to `wanted` granules of the highest dirty run as used, perhaps with clean ones above.
  SetAside SetAsideForPurge(size_t wanted);
  os::MapResult Map(size_t first, size_t end) TIDEMARK_REQUIRES(lock_);
  Extent Take(size_t first, size_t end, Backing backing) TIDEMARK_REQUIRES(lock_);
  void Unmap(size_t first, size_t end) TIDEMARK_REQUIRES(lock_);
  void MarkClean(size_t first, size_t end) TIDEMARK_REQUIRES(lock_);

  // Held while granules that count as used are being purged or prefaulted, so that no fork or stop
  // sees that.
  Lock purge_lock_;
  Lock lock_;
  const Range window_;
  SpanTable& table_;
  size_t granules_ = 0;
  Bitmap used_ TIDEMARK_GUARDED_BY(lock_);  // Used but not mapped: someone else's mapping.
  Bitmap dirty_ TIDEMARK_GUARDED_BY(lock_);
  Bitmap mapped_ TIDEMARK_GUARDED_BY(lock_);
  Relaxed<size_t> frontier_;
  Relaxed<size_t> dirty_granules_;
  Relaxed<size_t> used_granules_;
};

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_ADDRESS_SPACE_H_
