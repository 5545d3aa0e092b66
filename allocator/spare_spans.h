#ifndef TIDEMARK_ALLOCATOR_SPARE_SPANS_H_
#define TIDEMARK_ALLOCATOR_SPARE_SPANS_H_

#include <array>

#include "allocator/page.h"
#include "allocator/size_classes.h"
#include "base/list.h"
#include "base/os.h"

namespace tidemark {

// Empty spans that a thread keeps, to save the trips to its arena. That pays only for a thread that
// hardly touches its blocks, and then it costs little memory too. So spans are kept only while the
// thread is *eager*: from when it makes a trip every microsecond, until its use of memory grows or
// shrinks.
class SpareSpans {
 public:
  // A span's kind is its size class, or one of ten sizes of big span up to 8 MiB.
  static constexpr size_t kMaxBigBytes = 8 * kMiB;
  static size_t RoundUpBig(size_t bytes) {
    return AlignUp(bytes, bytes <= kMaxMediumBlock ? kMediumSegmentBytes : kGranuleBytes);
  }
  static size_t KindOfBig(size_t bytes) {
    return kClassCount - 1 +
           (bytes <= kMaxMediumBlock ? bytes / kMediumSegmentBytes : 6 + bytes / kGranuleBytes);
  }

  bool is_eager() const { return patience_ > 0; }

  void NoteTrip(bool grew) {
    returns_in_a_row_ = 0;
    if (grew && patience_ > 0) --patience_;
    growths_ += grew ? 1 : 0;
    if (++trips_ < kTripsPerLook) return;
    const int64_t now = os::CoarseNow();
    if (now - looked_at_ <= 4 * kMillisecond && growths_ < kPatience / 4) patience_ = kPatience;
    looked_at_ = now;
    trips_ = growths_ = 0;
  }

  Span* Take(size_t kind) {
    Span* span = spans_[kind - kTinyClassCount].PopFront();
    if (span == nullptr) return nullptr;
    bytes_ -= MemoryOf(*span).size();
    returns_in_a_row_ = 0;
    return span;
  }

  // If this fails and the thread is no longer eager, release the others too.
  bool Keep(size_t kind, Span& span) {
    if (!is_eager()) return false;
    if (++returns_in_a_row_ > kMaxReturnsInARow) patience_ = 0;
    const size_t bytes = MemoryOf(span).size();
    if (!is_eager() || kind < kTinyClassCount || bytes_ + bytes > kMaxBytes) return false;
    bytes_ += bytes;
    spans_[kind - kTinyClassCount].PushFront(&span);
    return true;
  }

  template <typename Release>
  void ReleaseAll(Release release) {
    patience_ = 0;
    if (std::exchange(bytes_, 0) == 0) return;
    for (List<Span>& list : spans_) {
      while (Span* span = list.PopFront()) release(*span);
    }
  }

 private:
  static constexpr size_t kMaxBytes = 64 * kMiB;
  static constexpr uint32_t kTripsPerLook = 4096, kPatience = 256, kMaxReturnsInARow = 32;

  size_t bytes_ = 0;
  int64_t looked_at_ = 0;
  uint32_t trips_ = 0, growths_ = 0, returns_in_a_row_ = 0;
  uint32_t patience_ = 0;  // How many more spans of fresh memory it may take and stay eager.
  std::array<List<Span>, kClassCount - kTinyClassCount + 10> spans_;
};

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_SPARE_SPANS_H_
