// The part of LifeCycle that deals with the end of the process, or of the program in it.

#include <cerrno>
#include <cstring>

#include "host/snapshot.h"
#include "host/threads/host_thread.h"
#include "shim/api/api_guard.h"
#include "shim/life_cycle.h"
#include "shim/thread_state.h"

namespace tidemark {

namespace {

constexpr int64_t kTimeToPrepareExec = 100 * kMillisecond;

}  // namespace

void LifeCycle::OnExit() {
  // A signal handler may have called exit in the middle of an allocation.
  if (report_files_ == nullptr || !BelongsToThisProcess() || CriticalSection::Active()) return;
  Profiler* profiler = GetProfiler();
  // The host's malloc may have forwarded to ours only while it was starting.
  if (profiler != nullptr && Runtime::Existing().blocks_have_trailers() && !MallocReachesUs())
    profiler->NoteOtherMalloc();
  Finish(profiler, Ending::kExit);
}

bool LifeCycle::OnEnding(Ending ending) {
  if (report_files_ == nullptr || !running_.get() || !BelongsToThisProcess() ||
      CriticalSection::Active())
    return false;
  // Most children are forked only to exec, and a scan would cost more than all else that they do.
  if (ending == Ending::kExec && report_files_->is_forked() && !report_files_->has_report() &&
      os::Now() < report_files_->started_at() + kTimeToPrepareExec)
    return false;
  // The scan has to stop this thread. For that, a handler on a small signal stack must leave it for
  // good.
  SignalStack& signal_stack = this_host_thread.signal_stack;
  if (signal_stack.HoldsOffStops()) {
    if (ending == Ending::kExit)
      signal_stack.MoveToOwn([](void*) { life_cycle.OnEnding(Ending::kExit); });
    return false;
  }
  // A scan that is under way is of no use any more.
  if (ending == Ending::kExit || ending == Ending::kExec) Snapshot::EndAny();
  // Binding the host's call has left its registers below here, where they would hide leaks.
  this_host_thread.WipeDeadStack(kCallStackBytes);
  return Finish(Runtime::Existing().profiler, ending);
}

[[gnu::noinline]] bool LifeCycle::Finish(Profiler* profiler, Ending ending) {
  // A child that has allocated nothing has lost no block of its own. Creating a thread allocates.
  const bool is_idle = this_thread.is_idle_since_fork && Runtime::Existing().collector == nullptr;
  if ((IsSkipped() || is_idle) && !report_files_->has_report()) {
    if (ending != Ending::kExec) TellRun(RunMessage::kFinished);
    return false;
  }
  const int error =
      profiler == nullptr ? ENOMEM : WaitAtCallSite([&] { return profiler->Finish(ending); });
  if (error != 0) WarnOfLostReport(error);
  return profiler != nullptr;
}

void LifeCycle::CancelEnding() { Runtime::Existing().profiler.load()->Resume(); }

// Not inlined: stale pointers in its buffer would be on the stack during the last leak scan.
[[gnu::noinline]] void LifeCycle::WarnOfLostReport(int error) const {
  const char* why = running_.get() ? strerrordesc_np(error) : "no thread could be started";
  os::Warn("cannot write ", report_files_->path(), Text<100>(": ", why).view());
}

// The service thread has descriptors of its own, and is not under a filter that was installed
// later.
void LifeCycle::TellRun(RunMessage::Kind kind, std::string_view text, int number) const {
  if (report_files_ == nullptr || !report_files_->run().exists()) return;
  const auto tell = [&] { return report_files_->run().Tell(kind, text, number); };
  if (!os::restrictions.new_seccomp_filter.get() && tell() != EMFILE) return;
  // A fork should not wait for a scan to end.
  if (kind != RunMessage::kForking && running_.get() && !CriticalSection::Active())
    Runtime::Existing().service_thread.load()->Run(tell);
}

}  // namespace tidemark
