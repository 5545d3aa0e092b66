#ifndef TIDEMARK_BASE_LOCK_H_
#define TIDEMARK_BASE_LOCK_H_

#include <atomic>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "base/checked.h"
#include "base/critical_section.h"
#include "base/os.h"
#include "base/relaxed.h"

namespace tidemark {

// The lint checks these annotations with clang's thread-safety analysis. The analysis cannot see
// which locks are held inside a lambda, or that two expressions name the same lock: call AssertHeld
// there.
#define TIDEMARK_REQUIRES ABSL_EXCLUSIVE_LOCKS_REQUIRED
#define TIDEMARK_GUARDED_BY ABSL_GUARDED_BY

// A futex mutex that records its holder. The holder is in a CriticalSection, so a stopped thread
// never holds one.
class ABSL_LOCKABLE Lock {
 public:
  void Acquire() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    CriticalSection::Enter();
    if (!TryTake()) [[unlikely]] {
      AcquireContended();
    }
  }

  bool TryAcquire() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    CriticalSection::Enter();
    if (TryTake()) return true;
    CriticalSection::Leave();
    return false;
  }

  // When fork is called from a signal handler, the interrupted code may hold this lock, or one that
  // this lock's holder is waiting for. The first case re-enters; the second would deadlock, so this
  // returns false at the deadline.
  bool AcquireForFork(int64_t deadline) {
    CriticalSection::Enter();
    if (IsMine()) {
      ++reentries_;
      return true;
    }
    if (TryTake() || WaitAndTake(deadline)) return true;
    CriticalSection::Leave();
    return false;
  }
  void ReleaseAfterFork() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (IsMine()) Release();
  }

  // Relaxed: only this thread writes its own mark.
  bool IsMine() const {
    return (state_.load(std::memory_order_relaxed) & ~kContended) == OwnMark();
  }

  void AssertHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() { TIDEMARK_ASSERT(IsMine()); }

  // Waits briefly while other threads want the lock, so that background work which takes it in a
  // loop does not starve the host.
  void LetOthersGoFirst() const {
    for (int turns = 0; waiters_.get() != 0 && turns < 200; ++turns)
      turns < 100 ? arch::Relax() : os::Yield();
  }

  void Release() ABSL_UNLOCK_FUNCTION() {
    TIDEMARK_ASSERT(IsMine());
    if (reentries_ != 0) [[unlikely]] {
      --reentries_;
      // Release: the next holder must see this one's writes.
    } else if ((state_.exchange(kFree, std::memory_order_release) & kContended) != 0) {
      os::Wake(state_, 1);
    }
    CriticalSection::Leave();
  }

  // For a forked child, in which the waiting threads do not exist.
  void ForgetWaiters() { waiters_.set(0); }

  // Around fork one thread holds every lock. Other fork handlers may still allocate, so that thread
  // may re-enter them.
  static void SetThreadHoldsAll(bool holds) { thread_holds_all_ = holds; }
  static bool ThreadHoldsAll() { return thread_holds_all_; }

 private:
  static constexpr uint32_t kFree = 0, kContended = 1;

  // The value of `state_` while this thread holds the lock. It is derived from the address of the
  // thread's thread-local storage, and is never kFree.
  static uint32_t OwnMark() {
    return (static_cast<uint32_t>(AddressOf(&thread_holds_all_) >> 11) & ~kContended) | 1U << 31;
  }

  bool TryTake(uint32_t flags = 0) {
    uint32_t expected = kFree;
    // Acquire: sees the last holder's writes.
    return state_.compare_exchange_strong(expected, OwnMark() | flags, std::memory_order_acquire);
  }

  [[gnu::noinline]] void AcquireContended() {
    if (thread_holds_all_ && IsMine()) {
      ++reentries_;
      return;
    }
    TIDEMARK_ASSERT(!IsMine());
    WaitAndTake(kNever);
  }

  bool WaitAndTake(int64_t deadline) {
    waiters_.add(1);
    const bool taken = SpinOrSleepAndTake(deadline);
    waiters_.subtract(1);
    return taken;
  }

  bool SpinOrSleepAndTake(int64_t deadline) {
    for (int spins = 0; spins < 200; ++spins) {
      arch::Relax();
      // Relaxed: the load is only a hint, and TryTake provides the ordering.
      if (state_.load(std::memory_order_relaxed) == kFree && TryTake()) return true;
    }
    while (!TryTake(kContended)) {
      // Relaxed: the exchange and the kernel both check it again.
      uint32_t seen = state_.load(std::memory_order_relaxed);
      if (seen == kFree || !state_.compare_exchange_weak(seen, seen | kContended)) continue;
      if (!os::Wait(state_, seen | kContended, deadline)) return false;
    }
    return true;
  }

  static inline constinit thread_local bool thread_holds_all_ = false;
  std::atomic<uint32_t> state_ = kFree;
  uint16_t reentries_ = 0;
  Relaxed<uint16_t> waiters_;
};

class ABSL_SCOPED_LOCKABLE Locked {
 public:
  explicit Locked(Lock& lock) ABSL_EXCLUSIVE_LOCK_FUNCTION(lock) : lock_(lock) { lock_.Acquire(); }
  ~Locked() ABSL_UNLOCK_FUNCTION() { lock_.Release(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  Lock& lock_;
};

// Runs an initialiser once. Sanitizers wrap pthread_once, and their wrappers fail in an early
// malloc.
class Once {
 public:
  template <typename Work>
  void Do(Work work) {
    if (done_) return;
    Locked locked(lock_);
    if (!done_) work();
    done_ = true;
  }

 private:
  Lock lock_;
  // Sequentially consistent: a thread that skips the lock must see what `work` wrote.
  std::atomic<bool> done_ = false;
};

// Components list their locks, outermost first, so that all can be held across fork.
using LockVisitor = absl::FunctionRef<void(Lock&)>;

}  // namespace tidemark

#endif  // TIDEMARK_BASE_LOCK_H_
