#ifndef TIDEMARK_GC_HEAP_SIFTED_LIST_H_
#define TIDEMARK_GC_HEAP_SIFTED_LIST_H_

#include <algorithm>
#include <optional>
#include <utility>

#include "base/lock.h"
#include "base/vector.h"
#include "gc/heap/live_map.h"

namespace tidemark {

// Records that a stop must act on, unless the cycle has found certain blocks live by then. There
// may be millions, so the cycle *sifts* them beforehand: it drops those that are *settled*, and
// only the rest, with those added since, are left for the next sifting.
template <typename Entry>
class SiftedList {
 public:
  explicit SiftedList(MetadataArena& metadata) : places_(metadata), unsettled_(metadata) {}

  Lock& lock() ABSL_LOCK_RETURNED(lock_) { return lock_; }
  bool empty() const { return count_.get() == 0; }
  size_t size() const { return count_.get(); }

  // Returns the entry's position, which never changes, or nothing if memory is exhausted.
  std::optional<size_t> Add(const Entry& entry) TIDEMARK_REQUIRES(lock_) {
    if (first_vacant_ == kNone && !places_.PushBack({entry, kNone, false, false}))
      return std::nullopt;
    const size_t position = first_vacant_ == kNone
                                ? places_.size() - 1
                                : std::exchange(first_vacant_, places_[first_vacant_].next_vacant);
    places_[position].is_used = true;
    count_.set(count_.get() + 1);
    Change(position) = entry;
    return position;
  }
  void Remove(size_t position) TIDEMARK_REQUIRES(lock_) {
    places_[position].is_used = false;
    places_[position].next_vacant = std::exchange(first_vacant_, static_cast<uint32_t>(position));
    count_.set(count_.get() - 1);
  }
  Entry& Change(size_t position) TIDEMARK_REQUIRES(lock_) {
    if (position < sifted_) Unsettle(position);
    return places_[position].entry;
  }
  const Entry& Get(size_t position) const TIDEMARK_REQUIRES(lock_) {
    return places_[position].entry;
  }

  // For the service thread. Calls settles(position), with the lock held, for each entry that is
  // not yet settled in `cycle`. That may remove the entry. False if memory is exhausted.
  template <typename Settles>
  bool Sift(Cycle cycle, Settles settles) {
    for (size_t read = 0, kept = 0;;) {
      lock_.LetOthersGoFirst();
      Locked locked(lock_);
      if (std::exchange(cycle_, cycle.number) != cycle.number) StartOver();
      for (size_t left = kEntriesPerLocking; left != 0; --left) {
        if (read == unsettled_.size()) {
          unsettled_.Resize(read = kept);
          if (sifted_ == places_.size()) return !unsettled_.lost_elements();
          Unsettle(sifted_++);
          continue;
        }
        const uint32_t position = unsettled_[read++];
        if (places_[position].is_used && !settles(position)) {
          unsettled_[kept++] = position;
        } else {
          places_[position].is_unsettled = false;
        }
      }
    }
  }
  // Makes the next sifting go the other way.
  void TurnAround() {
    Locked locked(lock_);
    std::reverse(unsettled_.begin(), unsettled_.end());
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;
  static constexpr size_t kEntriesPerLocking = 1024;

  struct Place {
    Entry entry;
    uint32_t next_vacant;
    bool is_used;
    bool is_unsettled;
  };

  void Unsettle(size_t position) TIDEMARK_REQUIRES(lock_) {
    if (!places_[position].is_unsettled)
      places_[position].is_unsettled = unsettled_.PushBack(static_cast<uint32_t>(position));
  }
  void StartOver() TIDEMARK_REQUIRES(lock_) {
    for (const uint32_t position : unsettled_) places_[position].is_unsettled = false;
    unsettled_.Clear();
    sifted_ = 0;
  }

  Lock lock_;
  Vector<Place> places_ TIDEMARK_GUARDED_BY(lock_);
  Vector<uint32_t> unsettled_ TIDEMARK_GUARDED_BY(lock_);  // Of the positions below `sifted_`.
  size_t sifted_ TIDEMARK_GUARDED_BY(lock_) = 0;
  uint32_t cycle_ TIDEMARK_GUARDED_BY(lock_) = 0;
  uint32_t first_vacant_ TIDEMARK_GUARDED_BY(lock_) = kNone;
  Relaxed<size_t> count_;  // A stop orders it with the look that counts.
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_SIFTED_LIST_H_
