#ifndef TIDEMARK_PROFILER_PEAK_WATCH_H_
#define TIDEMARK_PROFILER_PEAK_WATCH_H_

#include <algorithm>

#include "allocator/page_heap.h"
#include "profiler/scan/census.h"

namespace tidemark {

// Says when to take a census between scans, so that a peak is not missed: whenever the heap has
// outgrown the last one by a fixed ratio. All those censuses together then cost a few times the
// last.
//
// Blocks that have yet to be touched become resident without an allocation. While there are many,
// the resident size is polled too.
class PeakWatch {
 public:
  explicit PeakWatch(const PageHeap& pages)
      : pages_(pages), limit_(pages.span_bytes.get() + 6 * kMiB) {}

  // For a thread that has allocated. True if it should wake the service thread.
  bool NeedsWaking() { return HasOutgrown() && !woken_.exchange(true); }

  // The rest is for the service thread. resident() gives the size of the process.
  template <typename Resident>
  bool IsDue(int64_t now, Resident resident) {
    woken_.set(false);
    if (HasOutgrown()) return true;
    if (now < poll_at_) return false;
    const size_t bytes = resident();
    poll_gap_ = bytes > last_polled_ ? kShortestGap : std::min(2 * poll_gap_, kLongestGap);
    last_polled_ = bytes;
    poll_at_ = now + poll_gap_;
    return bytes >= resident_limit_;
  }
  int64_t next_look() const { return HasOutgrown() ? 0 : poll_at_; }

  void BeforeCensus() { limit_.set(std::max(limit_.get(), Above(pages_.span_bytes.get()))); }
  void AfterCensus(const Usage& blocks, size_t resident_bytes, int64_t now) {
    resident_limit_ = Above(resident_bytes);
    const bool much_is_untouched =
        blocks.bytes - blocks.resident_bytes > std::max(8 * kMiB, blocks.resident_bytes / 8);
    poll_at_ = much_is_untouched ? now + (poll_gap_ = kShortestGap) : kNever;
  }

 private:
  static constexpr int64_t kShortestGap = 10 * kMillisecond, kLongestGap = 100 * kMillisecond;

  static size_t Above(size_t bytes) { return bytes + bytes / (bytes < 64 * kMiB ? 4 : 8); }
  bool HasOutgrown() const { return pages_.span_bytes.get() >= limit_.get(); }

  const PageHeap& pages_;
  Relaxed<size_t> limit_;
  // A thread that finds it set, just before it is cleared, wakes nobody. The next allocation does.
  Relaxed<bool> woken_;
  size_t resident_limit_ = 0, last_polled_ = 0;
  int64_t poll_at_ = kNever, poll_gap_ = kShortestGap;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_PEAK_WATCH_H_
