#ifndef TIDEMARK_ALLOCATOR_LOCK_H_
#define TIDEMARK_ALLOCATOR_LOCK_H_

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "allocator/critical_section.h"
#include "allocator/os.h"
#include "allocator/relaxed.h"

namespace tidemark {

// A futex lock. Its holder is in a critical section, so no stopped thread ever holds one.
class Lock {
 public:
  void Acquire() {
    CriticalSection::Enter();
    if (!TryTake()) [[unlikely]] {
      AcquireContended();
    }
  }

  // For background work that takes the lock again and again, and would starve the host.
  void LetOthersGoFirst() const {
    for (int turns = 0; waiters_.get() != 0 && turns < 200; ++turns)
      turns < 100 ? arch::Relax() : os::Yield();
  }

  void Release() {
    if (reentries_ != 0) [[unlikely]] {
      --reentries_;
      // Release: the next holder must see this one's writes.
    } else if (state_.exchange(kFree, std::memory_order_release) == kContended) {
      os::Wake(state_, 1);
    }
    CriticalSection::Leave();
  }

  // The threads that waited are not in a forked child.
  void ForgetWaiters() { waiters_.set(0); }

  // Around fork one thread holds every lock, and other fork handlers may still allocate.
  static void SetThreadHoldsAll(bool holds) { thread_holds_all_ = holds; }
  static bool ThreadHoldsAll() { return thread_holds_all_; }

 private:
  static constexpr uint32_t kFree = 0, kHeld = 1, kContended = 2;

  bool TryTake() {
    uint32_t expected = kFree;
    // Acquire: sees the last holder's writes.
    return state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire);
  }

  [[gnu::noinline]] void AcquireContended() {
    if (thread_holds_all_) {
      ++reentries_;
      return;
    }
    waiters_.add(1);
    WaitAndTake();
    waiters_.subtract(1);
  }

  void WaitAndTake() {
    for (int spins = 0; spins < 200; ++spins) {
      arch::Relax();
      // Relaxed: only a hint, TryTake orders.
      if (state_.load(std::memory_order_relaxed) == kFree && TryTake()) return;
    }
    // Acquire: as in TryTake.
    while (state_.exchange(kContended, std::memory_order_acquire) != kFree) {
      os::Wait(state_, kContended);
    }
  }

  static inline constinit thread_local bool thread_holds_all_ = false;
  std::atomic<uint32_t> state_ = kFree;
  uint16_t reentries_ = 0;
  Relaxed<uint16_t> waiters_;
};

class Locked {
 public:
  explicit Locked(Lock& lock) : lock_(lock) { lock_.Acquire(); }
  ~Locked() { lock_.Release(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  Lock& lock_;
};

// Components list their locks, outermost first, so that all can be held across fork.
using LockVisitor = absl::FunctionRef<void(Lock&)>;

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_LOCK_H_
