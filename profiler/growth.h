#ifndef TIDEMARK_PROFILER_GROWTH_H_
#define TIDEMARK_PROFILER_GROWTH_H_

#include <cstddef>
#include <cstdint>

namespace tidemark {

// Tells reachable memory that keeps growing from a cache that has filled, and from one that swings.
// It grows if it has set three records in a row at a steady pace, and the next is not overdue.
class Growth {
 public:
  void Observe(uint64_t bytes, uint32_t scan, int64_t now) {
    if (records_ == 0 || IsOverdue(scan - 1) || bytes < record_ - (record_ - start_bytes_) / 4) {
      *this = {};
      start_bytes_ = record_ = bytes;
      start_scan_ = record_scan_ = scan;
      started_at_ = record_at_ = now;
      records_ = 1;
    } else if (bytes > record_) {
      record_ = bytes;
      record_scan_ = scan;
      record_at_ = now;
      ++records_;
    }
  }

  bool IsGrowing(uint32_t scan) const {
    return records_ >= kMinRecords && !IsOverdue(scan) && record_ - start_bytes_ > record_ / 64;
  }
  uint64_t bytes_per_second() const {
    return static_cast<uint64_t>(static_cast<double>(record_ - start_bytes_) * 1e9 /
                                 static_cast<double>(record_at_ - started_at_ + 1));
  }

 private:
  static constexpr uint32_t kMinRecords = 3;  // The first observation counts.
  static constexpr uint32_t kFirstPatience = 16;

  bool IsOverdue(uint32_t scan) const {
    const uint32_t patience =
        records_ < 2 ? kFirstPatience : 2 * (record_scan_ - start_scan_) / (records_ - 1);
    return scan - record_scan_ >= patience;
  }

  uint64_t start_bytes_ = 0, record_ = 0;
  int64_t started_at_ = 0, record_at_ = 0;
  uint32_t start_scan_ = 0, record_scan_ = 0, records_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_GROWTH_H_
