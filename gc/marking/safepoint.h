#ifndef TIDEMARK_GC_MARKING_SAFEPOINT_H_
#define TIDEMARK_GC_MARKING_SAFEPOINT_H_

#include <atomic>

#include "absl/functional/function_ref.h"
#include "base/os.h"

namespace tidemark {

// The permission for a stop that ends marking, or that takes a snapshot. It is refused while the
// host holds cycles off. With a Client it also takes an *attendant*: a host thread that waits
// inside the collector for as long as the stop lasts. A cycle that gets no permission is suspended.
class Safepoint {
 public:
  // These two are for the service thread. After a failure, an attendant is still wanted.
  bool Reach(bool needs_attendant) {
    if (!needs_attendant) {
      state_ = kGranted;
    } else if (uint32_t state = kNone;
               state_.compare_exchange_strong(state, kWanted) || state == kWanted) {
      if (!SpinWhile(kWanted)) return false;
    }
    if (!is_held()) return true;
    Leave();
    return false;
  }
  // Also withdraws the wish for an attendant.
  void Leave() {
    if (state_.exchange(kNone) == kGranted) os::Wake(state_);
  }

  bool wants_attendant() const { return state_ == kWanted; }
  void Attend(absl::FunctionRef<void()> wake_service_thread) {
    if (uint32_t state = kWanted; !state_.compare_exchange_strong(state, kGranted)) return;
    wake_service_thread();
    if (!SpinWhile(kGranted)) AwaitLeave();
  }

  // Once Hold has returned, no marking ends until a matching Release.
  void Hold() {
    ++holds_;
    AwaitLeave();
  }
  // False if there is no hold.
  bool Release() {
    size_t holds = holds_;
    while (holds != 0 && !holds_.compare_exchange_weak(holds, holds - 1)) {
    }
    return holds != 0;
  }
  bool is_held() const { return holds_ != 0; }

 private:
  static constexpr uint32_t kNone = 0, kWanted = 1, kGranted = 2;
  static constexpr int64_t kSpinTime = 200 * kMicrosecond;

  // False if the time ran out.
  bool SpinWhile(uint32_t state) const {
    for (const int64_t end = os::Now() + kSpinTime; state_ == state; os::Yield()) {
      if (os::Now() > end) return false;
    }
    return true;
  }
  void AwaitLeave() const {
    while (state_ == kGranted) os::Wait(state_, kGranted);
  }

  // Sequentially consistent: Hold counts itself and then reads `state_`, and Reach does the
  // reverse. One must see the other, or marking could end during a hold.
  std::atomic<uint32_t> state_ = kNone;
  std::atomic<size_t> holds_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_MARKING_SAFEPOINT_H_
