#include "gc/references/finalizers.h"

#include <pthread.h>

#include "gc/references/references.h"
#include "host/threads/host_thread.h"

namespace tidemark {

namespace {

size_t DefaultStackBytes() {
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  size_t bytes = 0;
  pthread_attr_getstacksize(&defaults, &bytes);
  pthread_attr_destroy(&defaults);
  return AlignUp(std::max(bytes, kMiB), os::PageBytes());
}

}  // namespace

void Finalizers::Publish(FinalizerQueue& due) {
  if (due.first == nullptr) return;
  while (Attachment* finalizer = due.Pop()) {
    Region& region = finalizer->shard.load()->region();
    Locked locked(lock_);
    const bool manual = region.settings().manual_finalizers;
    (manual ? region.finalizers : automatic_).Push(*finalizer);
    if (!manual) ++published_;
  }
  ++calls_;
  os::Wake(calls_);
}

size_t Finalizers::RunManual(Region& region) {
  size_t count = 0;
  for (Ran ran = Ran::kNone; (ran = RunFirst(region.finalizers)) != Ran::kNone;) {
    if (ran == Ran::kOne) ++count;
  }
  return count;
}

void Finalizers::AwaitDue() {
  if (in_finalizer_) return;
  const uint32_t due = published_;
  ++waiters_;
  for (uint32_t seen = finished_;
       static_cast<int32_t>(due - seen) > 0 && has_thread_ && !halted_.get(); seen = finished_) {
    os::Wait(finished_, seen, os::Now() + 100 * kMillisecond);
  }
  --waiters_;
}

void Finalizers::WaitIfBehind() {
  constexpr uint32_t kMostDue = 1024, kBatch = 32;
  constexpr size_t kLongQueue = 64 * kKiB;
  const size_t due = automatic_.size.get();
  if (due <= kMostDue || ++added_ % kBatch != 0 || in_finalizer_) return;
  const uint32_t first = finished_;
  int64_t progress_at = os::Now();
  if (due < waits_again_when_due_.get() &&
      (first == stuck_at_.get() || progress_at < waits_again_at_.get()))
    return;
  // A slow finalizer looks like a stuck one. Patience grows with the queue, so that the queue stops
  // growing once patience outlasts the slowest.
  const auto patience = static_cast<int64_t>(1 + due / kLongQueue) * 20 * kMillisecond;
  for (uint32_t seen = first; seen - first < 2 * kBatch && automatic_.size.get() != 0;) {
    os::Sleep(100 * kMicrosecond);
    const int64_t now = os::Now();
    if (const uint32_t finished = finished_; std::exchange(seen, finished) != finished)
      progress_at = now;
    if (now - progress_at < patience) continue;
    stuck_at_.set(seen);
    waits_again_at_.set(now + kSecond);
    return waits_again_when_due_.set(std::max(kLongQueue, 2 * due));
  }
}

bool Finalizers::StartThread() {
  if (has_thread_) return true;
  order_ = kWork;
  return has_thread_ = thread_.Start("tidemark-final", DefaultStackBytes(), Serve, this);
}

void Finalizers::StopThread() {
  Order expected = kWork;
  if (!has_thread_ || IsTheirThread() || !order_.compare_exchange_strong(expected, kStop)) return;
  ++calls_;
  os::Wake(calls_);
  for (const int64_t deadline = os::Now() + kSecond; order_ == kStop && os::Now() < deadline;)
    os::Sleep(100 * kMicrosecond);
  if (expected = kStop; order_.compare_exchange_strong(expected, kWork)) return;
  thread_.Join();
  has_thread_ = false;
}

bool Finalizers::TakesOrderToStop() {
  Order expected = kStop;
  return order_ == kStop && order_.compare_exchange_strong(expected, kStopping);
}

// A finalizer that another thread was running at the fork counts as finished.
void Finalizers::ResetAfterFork() {
  has_thread_ = IsTheirThread();
  waiters_ = 0;
  published_ = finished_ + (has_thread_ ? 1 : 0);
  for (const Attachment* each = automatic_.first; each != nullptr; each = each->next_due)
    ++published_;
}

void Finalizers::Serve(void* argument) {
  auto& self = *static_cast<Finalizers*>(argument);
  for (uint32_t seen = self.calls_; !self.TakesOrderToStop(); seen = self.calls_) {
    if (self.halted_.get() || self.RunFirst(self.automatic_) == Ran::kNone) {
      WaitAtCallSite([&] { return os::Wait(self.calls_, seen); });
      continue;
    }
    // A caller of AwaitDue may start a cycle at once. That cycle must not find the finalized block
    // in this thread's registers or dead stack frames.
    if (!self.AnyIsDue()) this_host_thread.WipeDeadStack(kKeptStackBytes);
    WaitAtCallSite([&] {
      ++self.finished_;
      if (self.waiters_ != 0) os::Wake(self.finished_);
      return 0;
    });
  }
}

bool Finalizers::AnyIsDue() {
  Locked locked(lock_);
  return automatic_.first != nullptr;
}

[[gnu::noinline]] Finalizers::Ran Finalizers::RunFirst(FinalizerQueue& queue) {
  Attachment* finalizer = nullptr;
  {
    Locked locked(lock_);
    if ((finalizer = queue.Pop()) == nullptr) return Ran::kNone;
  }
  Finalizer run = nullptr;
  // Volatile, so that both stay alive until the finalizer returns, whatever it does with them.
  void* volatile block = nullptr;
  void* volatile data = nullptr;
  {
    const LockedShardOf shard(*finalizer);
    run = finalizer->run;
    block = At(finalizer->address());
    data = finalizer->data;
    if (const ManagedBlock attached = references_.heap_.BlockAt(AddressOf(block))) {
      references_.Detach(*finalizer, attached);
      references_.DropTableIfEmpty(*attached.span);
    }
    references_.Delete(*finalizer);
  }
  if (block == nullptr) return Ran::kCancelled;
  const bool nested = std::exchange(in_finalizer_, true);
  run(block, data);
  in_finalizer_ = nested;
  block = nullptr;
  data = nullptr;
  return Ran::kOne;
}

}  // namespace tidemark
