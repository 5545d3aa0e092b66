// The part of LifeCycle that deals with the end of the process, or of the program in it.

#include <cerrno>
#include <cstring>

#include "host/threads/host_thread.h"
#include "shim/life_cycle.h"

namespace tidemark {

void LifeCycle::OnExit() {
  // A signal handler may have called exit in the middle of an allocation.
  if (report_files_ == nullptr || !BelongsToThisProcess() || CriticalSection::Active()) return;
  Finish(GetProfiler(), Ending::kExit);
}

bool LifeCycle::OnEnding(Ending ending) {
  if (report_files_ == nullptr || !running_.get() || !BelongsToThisProcess() ||
      CriticalSection::Active())
    return false;
  // Most children are forked only to exec, and have nothing of their own to lose.
  if (ending == Ending::kExec && report_files_->is_forked() && !report_files_->has_report())
    return false;
  return Finish(Runtime::Existing().profiler, ending);
}

bool LifeCycle::Finish(Profiler* profiler, Ending ending) {
  if (IsSkipped() && !report_files_->has_report()) {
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
  os::Warn(Text<PATH_MAX>("cannot write ", report_files_->path().view(), ": ", why).view());
}

void LifeCycle::TellRun(RunMessage::Kind kind, std::string_view text, int number) const {
  if (report_files_ != nullptr) report_files_->run().Tell(kind, text, number);
}

}  // namespace tidemark
