#ifndef TIDEMARK_SHIM_LIFE_CYCLE_H_
#define TIDEMARK_SHIM_LIFE_CYCLE_H_

#include <pthread.h>

#include "absl/functional/function_ref.h"
#include "shim/reports/report_files.h"
#include "shim/runtime.h"

namespace tidemark {

// Creates the service thread, the collector and the profiler when each is first needed, and manages
// them across fork, exit, and calls that need a single-threaded process. A preload without options
// or regions creates none of them. The triggers are:
//
//   leaks=report or reclaim   the profiler, at the start
//   a region                  the collector; also the profiler, if reports are wanted
//   any report                the profiler
class LifeCycle {
 public:
  void OnStart();
  bool has_started() const { return started_.get(); }

  // These also start our threads if necessary. Null if memory is exhausted.
  Collector* GetCollector();
  Profiler* GetProfiler();
  bool StartFinalizerThread();

  // Ends our threads, runs `call`, and starts them again. Returns false, without running `call`, if
  // the finalizer thread could not be ended in time.
  bool WithoutOwnThreads(absl::FunctionRef<void()> call);

  // False until a thread has been started or reports are wanted. Also false in a child of vfork or
  // of a raw clone, which shares or has copied this object but has none of our threads.
  bool BelongsToThisProcess() const {
    return process_id_.get() != 0 && process_id_.get() == os::ProcessId();
  }

  // Makes the service thread open its files, before a call that could make that impossible.
  void Rouse();

  // These are in life_cycle_end.cc. OnExit and OnEnding write the last report. OnEnding does so
  // only if our threads already run, and is safe in a signal handler. If it returns true and the
  // process lives on, call CancelEnding.
  void OnExit();
  bool OnEnding(Ending ending);
  void CancelEnding();
  // Sends the message if the process runs under `tidemark run`.
  void TellRun(RunMessage::Kind kind, std::string_view text = "", int number = 0) const;

  // The rest is in life_cycle_fork.cc.
  void RegisterForkHandlers();
  // Call after the host has registered a fork handler for the child.
  void FollowHostForkHandler();

 private:
  enum class Need : uint8_t { kThreads, kCollector, kProfiler };
  class Exclusive;

  void Provide(Need need);
  void MakeReportFiles(Runtime& runtime);
  void MakeProfiler(Runtime& runtime);
  void StartThreads(Runtime& runtime);
  bool IsSkipped() const { return skipped_until_ != 0 && os::Now() < skipped_until_; }
  bool Finish(Profiler* profiler, Ending ending);
  void WarnOfLostReport(int error) const;

  void BeforeFork();
  void AfterForkInParent();
  void AfterForkInChild();
  void RestartInChild();

  // Held while creating, starting or ending anything. It is not a Lock, because a stop waits for a
  // Lock's holder, and this holder may itself be waiting for the service thread.
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  ReportFiles* report_files_ = nullptr;
  int64_t skipped_until_ = 0;  // In a forked child, by the option skip_children.
  RuleLearner* learner_ = nullptr;
  bool wants_finalizer_thread_ = false;

  Relaxed<bool> started_;
  Relaxed<bool> running_;  // Whether the service thread is running.
  Relaxed<int> process_id_;
  Once fork_handlers_registered_;
  Relaxed<int> host_fork_handlers_;
  int host_handlers_to_come_ = 0;  // In a forked child: the host's handlers yet to run.
};

inline constinit LifeCycle life_cycle;

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_LIFE_CYCLE_H_
