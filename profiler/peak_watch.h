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
// the resident size is polled too. If such blocks are freed, or a spike was over before it could be
// counted, the limit falls again.
class PeakWatch {
 public:
  explicit PeakWatch(const PageHeap& pages)
      : pages_(pages), limit_(pages.span_bytes.get() + 6 * kMiB), counted_bytes_(limit_.get()) {}

  // For a thread that has allocated. True if it should wake the service thread.
  bool NeedsWaking() { return HasOutgrown() && !woken_.exchange(true); }

  // The rest is for the service thread. resident() gives the size of the process.
  template <typename Resident>
  bool IsDue(int64_t now, Resident resident) {
    woken_.set(false);
    if (HasOutgrown()) return true;
    if (now < poll_at_) return false;
    if (now >= may_lower_at_)
      limit_.set(std::min(limit_.get(), Above(std::max(counted_bytes_, pages_.span_bytes.get()))));
    const size_t bytes = resident();
    poll_gap_ = bytes > last_polled_ ? kShortestGap : std::min(2 * poll_gap_, kLongestGap);
    last_polled_ = bytes;
    poll_at_ = NeedsPolling() ? now + poll_gap_ : kNever;
    return bytes >= resident_limit_;
  }
  int64_t next_look() const { return HasOutgrown() ? 0 : poll_at_; }

  void BeforeCensus(int64_t now) {
    began_at_ = now;
    bytes_before_ = pages_.span_bytes.get();
    limit_.set(std::max(limit_.get(), Above(bytes_before_)));
  }
  void AfterCensus(const Usage& blocks, size_t resident_bytes, int64_t now) {
    const size_t untouched = blocks.bytes - blocks.resident_bytes;
    const size_t seen = std::min(bytes_before_, pages_.span_bytes.get());
    counted_bytes_ = std::max(counted_bytes_, seen - std::min(seen, untouched));
    // Censuses that find no new peak take at most a twentieth of the time.
    may_lower_at_ = now + 20 * (now - began_at_);
    resident_limit_ = Above(resident_bytes);
    much_is_untouched_ = untouched > std::max(8 * kMiB, blocks.resident_bytes / 8);
    poll_at_ = NeedsPolling() ? now + (poll_gap_ = kShortestGap) : kNever;
  }

 private:
  static constexpr int64_t kShortestGap = 10 * kMillisecond, kLongestGap = 100 * kMillisecond;

  static size_t Above(size_t bytes) { return bytes + bytes / (bytes < 64 * kMiB ? 4 : 8); }
  bool HasOutgrown() const { return pages_.span_bytes.get() >= limit_.get(); }
  bool NeedsPolling() const {
    return much_is_untouched_ || limit_.get() > Above(Above(counted_bytes_));
  }

  const PageHeap& pages_;
  Relaxed<size_t> limit_;
  // A thread that finds it set, just before it is cleared, wakes nobody. The next allocation does.
  Relaxed<bool> woken_;
  size_t counted_bytes_;  // The most bytes of spans that a census has seen, less untouched ones.
  size_t bytes_before_ = 0, resident_limit_ = 0, last_polled_ = 0;
  bool much_is_untouched_ = false;
  int64_t began_at_ = 0, may_lower_at_ = 0;
  int64_t poll_at_ = kNever, poll_gap_ = kShortestGap;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_PEAK_WATCH_H_
