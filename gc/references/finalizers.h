#ifndef TIDEMARK_GC_REFERENCES_FINALIZERS_H_
#define TIDEMARK_GC_REFERENCES_FINALIZERS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/lock.h"
#include "gc/heap/attachment.h"
#include "gc/heap/region.h"
#include "host/threads/uncounted_thread.h"

namespace tidemark {

class References;

// Runs the finalizers that are *due*: those whose blocks a cycle found unreachable. The collector
// treats the finalizer thread as a host thread: it is stopped, its stack is a root, and it shares
// the host's descriptors.
class Finalizers {
 public:
  explicit Finalizers(References& references) : references_(references) {}

  // Queues finalizers to run. The service thread calls this once all that they can reach is marked.
  void Publish(FinalizerQueue& due);

  // Runs the due finalizers of a region with `manual_finalizers`, and returns how many ran.
  size_t RunManual(Region& region);
  // Waits for the automatic finalizers that are due now. Inside a finalizer, returns at once.
  void AwaitDue();
  // For a thread that has added a finalizer. While many are due, it waits for two to run for each
  // that it adds, unless the finalizer thread seems stuck: it may need a lock that the caller
  // holds. The caller then goes on freely until that thread has moved and a second has passed, or
  // the queue has doubled.
  void WaitIfBehind();
  bool any_automatic_due() const { return automatic_.size.get() != 0; }

  // Called at exit: the thread starts no more finalizers.
  void Halt() { halted_.set(true); }

  bool StartThread();  // The caller must serialise calls.
  // Gives up after a second: a finalizer may be waiting for the caller.
  void StopThread();
  bool has_thread() const { return has_thread_; }
  bool IsTheirThread() const { return has_thread_ && thread_.IsCaller(); }
  void ResetAfterFork();

  void ForEachLock(LockVisitor visit) { visit(lock_); }

 private:
  enum Order : uint32_t { kWork, kStop, kStopping };

  static void Serve(void* self);
  bool TakesOrderToStop();
  bool AnyIsDue();
  enum class Ran : uint8_t { kNone, kCancelled, kOne };
  Ran RunFirst(FinalizerQueue& queue);

  static inline constinit thread_local bool in_finalizer_ = false;
  static inline constinit thread_local uint32_t added_ = 0;
  References& references_;
  Lock lock_;  // For all queues of finalizers.
  FinalizerQueue automatic_;
  UncountedThread thread_;
  Relaxed<bool> halted_;
  Relaxed<uint32_t> stuck_at_{UINT32_MAX};  // A value of `finished_`.
  Relaxed<int64_t> waits_again_at_;
  Relaxed<size_t> waits_again_when_due_;
  // All sequentially consistent: a thread that reads `finished_` must see what those finalizers
  // did, and AwaitDue and Serve must not both miss the other's increment, which would lose a
  // wake-up.
  std::atomic<bool> has_thread_ = false;
  std::atomic<Order> order_ = kWork;
  std::atomic<uint32_t> calls_ = 0;
  std::atomic<uint32_t> published_ = 0;
  std::atomic<uint32_t> finished_ = 0;
  std::atomic<uint32_t> waiters_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_REFERENCES_FINALIZERS_H_
