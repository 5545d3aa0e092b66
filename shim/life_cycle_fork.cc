// The part of LifeCycle that deals with fork. The forking thread holds all our locks across the
// call, so that the child inherits no half-updated data.

#include <sys/single_threaded.h>

#include <csignal>

#include "host/threads/signal_action.h"
#include "shim/export.h"
#include "shim/life_cycle.h"
#include "shim/linkage.h"
#include "shim/thread_state.h"

namespace tidemark {

// NOLINTBEGIN(readability-identifier-naming)
TIDEMARK_EXPORT int __register_atfork(void (*prepare)(), void (*parent)(), void (*child)(),
                                      void* owner);
extern "C" {
void _IO_list_lock();
void _IO_list_unlock();
void _IO_list_resetlock();
}
// NOLINTEND(readability-identifier-naming)

namespace {

// How long a fork in a signal handler waits for locks.
constexpr int64_t kForkPatience = 200 * kMillisecond;

// What BeforeFork has done on this thread, besides taking every Lock.
struct ForkInProgress {
  bool holds_mutexes = false;
  bool missed_lock = false;
  bool blocks_signals = false;
  uint64_t signal_mask = 0;
};
constinit thread_local ForkInProgress this_fork;

// Visits the locks in lock order, outermost first.
void ForEachLock(LockVisitor visit) {
  Runtime& runtime = Runtime::Existing();
  Collector* collector = runtime.collector;
  if (runtime.profiler != nullptr || runtime.stacks != nullptr) {
    (runtime.stacks != nullptr ? *runtime.stacks : runtime.profiler.load()->stacks())
        .ForEachLock(visit);
  }
  if (ServiceThread* thread = runtime.service_thread) thread->ForEachLock(visit);
  if (collector != nullptr) collector->ForEachLock(visit);
  runtime.registry.ForEachLock(visit);
  runtime.root_memory.ForEachLock(visit);
  runtime.signal_stacks.ForEachLock(visit);
  runtime.heap.ForEachArenaLock(visit);
  if (collector != nullptr) collector->heap().pages().ForEachLock(visit);
  runtime.heap.pages().ForEachLock(visit);
}

void ReleaseLocksAfterFork() {
  if (!Lock::ThreadHoldsAll()) return;
  Lock::SetThreadHoldsAll(false);
  ForEachLock([](Lock& lock) { lock.ReleaseAfterFork(); });
}

}  // namespace

// Our handlers are registered before any of the host's. We then lock last before a fork and unlock
// first after it, so the host's handlers can call malloc.
void LifeCycle::RegisterForkHandlers() {
  fork_handlers_registered_.Do([] {
    TIDEMARK_NEXT(__register_atfork)
    ([] { life_cycle.BeforeFork(); }, [] { life_cycle.AfterForkInParent(); },
     [] { life_cycle.AfterForkInChild(); }, nullptr);
  });
}

// Starting a thread calls malloc. If another allocator is ahead of ours, it stays locked in the
// child until its own fork handler has run. So we register a handler after each of the host's, and
// the last of them starts our threads.
void LifeCycle::FollowHostForkHandler() {
  if (ComesFirst("malloc")) return;
  const auto follow = [] {
    if (--life_cycle.host_handlers_to_come_ == 0 && Runtime::Existing().service_thread != nullptr &&
        life_cycle.BelongsToThisProcess())
      life_cycle.Provide(Need::kThreads);
  };
  if (TIDEMARK_NEXT(__register_atfork)(nullptr, nullptr, follow, nullptr) == 0)
    host_fork_handlers_.add(1);
}

// As in glibc, a single-threaded process takes no locks, so it may fork in a signal handler that
// has interrupted malloc. That must keep working once our threads make it multi-threaded, so a fork
// inside a critical section skips the mutexes and waits only briefly for Locks.
void LifeCycle::BeforeFork() {
  const Runtime& runtime = Runtime::Get();
  TellRun(RunMessage::kForking);
  // A collector may have a thread that runs the host's finalizers.
  if (runtime.stacks != nullptr && runtime.collector == nullptr && !CriticalSection::Active() &&
      UncountedThread::HostHasOneThread())
    runtime.stacks->PrepareForFork();
  if (__libc_single_threaded != 0) return;
  ForkInProgress fork{.holds_mutexes = !CriticalSection::Active(),
                      .blocks_signals = runtime.service_thread != nullptr};
  if (fork.blocks_signals) fork.signal_mask = os::ChangeSignalMask(SIG_BLOCK, kHostSignals);
  if (fork.holds_mutexes) {
    // The lock order is mutex_, glibc's list of streams, then our Locks. The holder of mutex_ may
    // open a stream (initgroups does), and the holder of the list may be waiting in malloc. fork
    // itself would lock the list only after our Locks.
    pthread_mutex_lock(&mutex_);
    _IO_list_lock();
  }
  const int64_t deadline = fork.holds_mutexes ? kNever : os::CoarseNow() + kForkPatience;
  ForEachLock([&](Lock& lock) { fork.missed_lock |= !lock.AcquireForFork(deadline); });
  Lock::SetThreadHoldsAll(true);
  this_fork = fork;
}

void LifeCycle::AfterForkInParent() {
  const ForkInProgress fork = std::exchange(this_fork, {});
  ReleaseLocksAfterFork();
  if (fork.holds_mutexes) {
    _IO_list_unlock();
    pthread_mutex_unlock(&mutex_);
  }
  if (fork.blocks_signals) os::ChangeSignalMask(SIG_SETMASK, fork.signal_mask);
}

void LifeCycle::AfterForkInChild() {
  const ForkInProgress fork = std::exchange(this_fork, {});
  World::ResetAfterFork();
  ForEachLock([](Lock& lock) { lock.ForgetWaiters(); });
  ReleaseLocksAfterFork();
  if (fork.holds_mutexes) _IO_list_resetlock();
  mutex_ = PTHREAD_MUTEX_INITIALIZER;
  this_thread.is_main = true;
  host_handlers_to_come_ = host_fork_handlers_.get();
  const Runtime& runtime = Runtime::Existing();
  if (runtime.stacks != nullptr) runtime.stacks->AfterForkInChild();
  if (report_files_ != nullptr) {
    const int64_t probation = runtime.options.skip_children_ns;
    skipped_until_ = probation != 0 ? os::Now() + probation : 0;
    report_files_->AfterForkInChild();
  }
  // Data under a lock that we failed to take may be inconsistent, so such a child gets none of our
  // threads.
  if (process_id_.get() != 0 && !fork.missed_lock) {
    // After a fork in a signal handler, the interrupted critical section must finish first.
    const auto restart = [] { life_cycle.RestartInChild(); };
    CriticalSection::Active() ? CriticalSection::Defer(restart) : restart();
  }
  if (report_files_ != nullptr) TellRun(RunMessage::kForked, report_files_->program());
  this_thread.is_idle_since_fork = runtime.blocks_have_trailers();
  if (fork.blocks_signals) os::ChangeSignalMask(SIG_SETMASK, fork.signal_mask);
}

void LifeCycle::RestartInChild() {
  Runtime& runtime = Runtime::Existing();
  process_id_.set(os::ProcessId());
  if (runtime.service_thread == nullptr) return;

  running_.set(false);
  runtime.service_thread.load()->ResetAfterFork();
  if (Collector* collector = runtime.collector)
    collector->ResetAfterFork(this_thread.mutator, this_thread.region);
  if (Profiler* profiler = runtime.profiler) profiler->ResetAfterFork(skipped_until_);
  if (host_handlers_to_come_ > 0) return;
  const OnSpareHeap spare;
  Provide(Need::kThreads);
}

TIDEMARK_EXPORT int __register_atfork(void (*prepare)(), void (*parent)(), void (*child)(),
                                      void* owner) {
  life_cycle.RegisterForkHandlers();
  const int error = TIDEMARK_NEXT(__register_atfork)(prepare, parent, child, owner);
  if (error == 0 && child != nullptr) life_cycle.FollowHostForkHandler();
  return error;
}

}  // namespace tidemark
