#ifndef TIDEMARK_GC_HEAP_REGION_H_
#define TIDEMARK_GC_HEAP_REGION_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/list.h"
#include "base/relaxed.h"
#include "base/text.h"
#include "gc/heap/attachment.h"
#include "gc/heap/shard.h"

namespace tidemark {

struct RegionSettings {
  Text<255> name{};
  size_t first_limit_bytes = 0;  // See Region::limit_bytes.
  bool inherited = false;
  bool manual_finalizers = false;
  bool has_client_traced_blocks = false;  // Only such a region may have them.
};

// A named part of the managed heap, with pages of its own. Records are never freed, and are reused
// only long after they were unregistered, so that a stale handle is an error and not a crash.
class Region {
 public:
  static constexpr size_t kMaxShards = 32;
  // The key of an unregistered region. It matches no cursor, so the allocation fast path fails.
  static constexpr uint64_t kClosedKey = BitAt(63);

  uint64_t key() const { return key_.get(); }
  bool is_open() const { return key() != kClosedKey; }
  const RegionSettings& settings() const { return settings_; }
  size_t limit_bytes() const { return limit_bytes_.get(); }  // Zero for none.
  // A limit below what is in use only refuses more.
  void SetLimit(size_t bytes) {
    limit_bytes_.set(bytes);
    SetLiveBytes(live_bytes.get());
  }

  // Counts a thread as inside the region, which blocks unregistering. False once unregistered.
  bool Enter() {
    uint32_t threads = entered_;
    do {
      if (threads == kClosed) return false;
    } while (!entered_.compare_exchange_weak(threads, threads + 1));
    return true;
  }
  void Leave() { --entered_; }

  // Grants a multiple of `unit`: `wanted` if there is plenty of room, zero if there is none.
  size_t Reserve(size_t unit, size_t wanted) {
    const size_t limit = limit_bytes();
    if (limit == 0) {
      used_ += wanted;
      return wanted;
    }
    size_t used = used_, granted = 0;
    do {
      if (used > limit || unit > limit - used) return 0;
      // Grant about 1/16 of the remaining room at most, since other threads cannot use a grant.
      granted = std::clamp((limit - used) / 16 / unit * unit, unit, wanted);
    } while (!used_.compare_exchange_weak(used, used + granted));
    return granted;
  }
  void Unreserve(size_t bytes) {
    TIDEMARK_ASSERT(bytes <= used_);
    used_ -= bytes;
  }
  size_t used_bytes() const { return used_; }
  bool IsNearLimit() const { return used_bytes() >= trigger_bytes_.get(); }

  // The next cycle starts when two thirds of the remaining room are used (at least 1/16 of the
  // limit). With a limit of 100 MiB and 40 MiB live, it starts at 80 MiB.
  void SetLiveBytes(size_t bytes) {
    live_bytes.set(bytes);
    const size_t limit = limit_bytes();
    trigger_bytes_.set(
        limit == 0 ? SIZE_MAX
                   : bytes + std::max((limit - std::min(limit, bytes)) / 3 * 2, limit / 16));
  }

  template <typename Visit>
  void ForEachShard(Visit visit) const {
    for (Shard* shard : shards_) {
      if (shard != nullptr) visit(*shard);
    }
  }

  Relaxed<size_t> live_bytes;
  Relaxed<uint64_t> reclaimed_blocks;
  Relaxed<uint64_t> reclaimed_bytes;
  size_t kept_bytes = 0;  // The collector's running count during a sweep.
  FinalizerQueue finalizers;
  ListLinks<Region> links;  // Among the spare ones.

 private:
  friend class ManagedHeap;
  static constexpr uint32_t kClosed = UINT32_MAX;

  Relaxed<uint64_t> key_{kClosedKey};
  const Region* const self_ = this;
  RegionSettings settings_;
  Relaxed<size_t> limit_bytes_;
  uint64_t id_ = 0;
  bool spare_ = false;
  Region* next_ = nullptr;
  // Sequentially consistent: readers take no lock, and must not see a half-built shard. The counts
  // below use the same order only because it is the default.
  std::array<std::atomic<Shard*>, kMaxShards> shards_{};
  Relaxed<size_t> trigger_bytes_;
  alignas(kCacheLineBytes) std::atomic<size_t> used_ = 0;  // Blocks, and cursors' quotas.
  alignas(kCacheLineBytes) std::atomic<uint32_t> entered_ = kClosed;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_REGION_H_
