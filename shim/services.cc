#include "shim/services.h"

#include <pthread.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "gc/host_thread.h"
#include "gc/own_thread.h"
#include "gc/thread_list.h"
#include "profiler/rule_learner.h"
#include "shim/report_path.h"
#include "shim/runtime.h"
#include "shim/thread_state.h"

namespace tidemark {

namespace services {
namespace {

constexpr int64_t kFinalizerPatience = 2 * kSecond;
constexpr int64_t kKeeperPeriod = 20 * kMillisecond;

// Not a Lock: its holder waits for the collector, and so must be able to stop.
constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
constinit ReportPath* report_path = nullptr;
constinit RuleLearner* learner = nullptr;
constinit bool wants_finalizer_thread = false;
constinit bool main_thread_ended = false;
constinit bool has_keeper = false;
constinit Relaxed<int> process_id;
constinit Relaxed<bool> running;

// Also keeps the host's errno, and keeps cancellation away.
class Exclusive {
 public:
  Exclusive() {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
    pthread_mutex_lock(&mutex);
  }
  ~Exclusive() {
    pthread_mutex_unlock(&mutex);
    pthread_setcancelstate(cancel_state_, nullptr);
    errno = host_errno_;
  }

 private:
  const int host_errno_ = errno;
  const OutsideRegion outside_;
  int cancel_state_ = 0;
};

void* ExitAfterLastHostThread(void*) {
  Collector& collector = *Runtime::Existing().collector;
  while (true) {
    size_t threads = SIZE_MAX;
    WaitAtCallSite([&] {
      os::Sleep(kKeeperPeriod);
      return collector.Run([&] {
        threads = ThreadList(collector.process().proc, collector.heap().metadata())
                      .CountHostThreads(collector.references().finalizers().thread_id());
      });
    });
    if (threads <= 1) std::exit(0);
  }
}

void StartKeeperIfNeeded() {
  if (!main_thread_ended || !running.get() || has_keeper) return;
  pthread_t keeper{};
  has_keeper = CreateThreadWithoutSignals(&keeper, nullptr, ExitAfterLastHostThread, nullptr) == 0;
}

void StartThreads() {
  Runtime& runtime = Runtime::Existing();
  Collector& collector = *runtime.collector;
  if (running.get()) return;
  process_id.set(os::ProcessId());
  // It has opened /proc once it runs a task. The host's next step may be chroot or setuid.
  running.set(collector.Start() && collector.Run([] {}));
  if (running.get() && runtime.profiler != nullptr) runtime.profiler.load()->Start(learner);
  if (wants_finalizer_thread) collector.references().finalizers().StartThread();
  StartKeeperIfNeeded();
}

void MakeReportPath(Runtime& runtime) {
  if (report_path != nullptr || !runtime.options.WantsReports()) return;
  const std::string_view output = runtime.options.output.data();
  report_path = runtime.heap.pages().metadata.New<ReportPath>(
      output.empty() ? kDefaultOutput : output, runtime.root_memory);
}

void MakeCollector(Runtime& runtime) {
  const Options& options = runtime.options;
  const MarkingWay way = options.marking == Options::Marking::kAuto       ? MarkingWay::kTracked
                         : options.marking == Options::Marking::kSnapshot ? MarkingWay::kSnapshot
                                                                          : MarkingWay::kStopped;
  runtime.collector = runtime.heap.pages().metadata.New<Collector>(
      runtime.heap, runtime.registry, runtime.root_memory,
      CollectorOptions{way, options.verify, options.log});
}

void MakeProfiler(Runtime& runtime) {
  const Options& options = runtime.options;
  MetadataArena& metadata = runtime.heap.pages().metadata;
  MakeReportPath(runtime);
  // Without options, tidemark_report_write still lists pages and cycles.
  Stacks* stacks =
      runtime.stacks != nullptr ? runtime.stacks : metadata.New<Stacks>(metadata, Range{});
  if (stacks == nullptr) return;
  const ProfilerOptions settings{
      .scan = options.leaks != Options::Leaks::kOff,
      .reclaim = options.leaks == Options::Leaks::kReclaim,
      .interval = options.interval_ns,
      .output = report_path != nullptr ? report_path->c_str() : "",
      .suppressions = options.suppressions.data(),
      .first_pid = report_path != nullptr ? report_path->first_pid() : os::ProcessId()};
  auto* profiler =
      metadata.New<Profiler>(*runtime.collector, runtime.heap, runtime.registry, *stacks, settings);
  if (profiler == nullptr || !profiler->is_ready()) return;
  runtime.collector.load()->SetClient(*profiler);
  runtime.profiler = profiler;
}

// In the order in which they nest.
void ForEachLock(LockVisitor visit) {
  Runtime& runtime = Runtime::Existing();
  Collector* collector = runtime.collector;
  if (runtime.profiler != nullptr || runtime.stacks != nullptr) {
    (runtime.stacks != nullptr ? *runtime.stacks : runtime.profiler.load()->stacks())
        .ForEachLock(visit);
  }
  if (collector != nullptr) collector->ForEachLock(visit);
  runtime.registry.ForEachLock(visit);
  runtime.root_memory.ForEachLock(visit);
  runtime.heap.ForEachArenaLock(visit);
  if (collector != nullptr) collector->heap().pages().ForEachLock(visit);
  runtime.heap.pages().ForEachLock(visit);
}

void ReleaseAfterFork() {
  Lock::SetThreadHoldsAll(false);
  ForEachLock([](Lock& lock) { lock.Release(); });
}

// Apart, to keep its buffer out of the frames that the last scan reads.
[[gnu::noinline]] void WarnOfLostReport(int error) {
  const char* why = running.get() ? strerrordesc_np(error) : "no thread could be started";
  os::Warn(Text<PATH_MAX>("cannot write ", report_path->c_str(), ": ", why).view());
}

}  // namespace

Collector* GetCollector() {
  Runtime& runtime = Runtime::Get();
  if (running.get()) return runtime.collector;
  const Exclusive exclusive;
  if (runtime.collector == nullptr) MakeCollector(runtime);
  if (runtime.collector == nullptr) return nullptr;
  if (runtime.profiler == nullptr) MakeProfiler(runtime);
  StartThreads();
  return runtime.collector;
}

Profiler* GetProfiler() {
  return GetCollector() != nullptr ? Runtime::Existing().profiler.load() : nullptr;
}

bool StartFinalizerThread() {
  Finalizers& finalizers = Runtime::Existing().collector.load()->references().finalizers();
  if (finalizers.has_thread()) return true;
  const Exclusive exclusive;
  if (!std::exchange(wants_finalizer_thread, true)) {
    std::atexit([] { Runtime::Existing().collector.load()->references().finalizers().Halt(); });
  }
  return finalizers.StartThread();
}

bool WithoutOwnThreads(absl::FunctionRef<void()> call) {
  Runtime& runtime = Runtime::Existing();
  Collector* collector = runtime.collector;
  if (collector == nullptr) {
    call();
    return true;
  }
  Finalizers& finalizers = collector->references().finalizers();
  for (const int64_t deadline = os::Now() + kFinalizerPatience; os::Now() < deadline;
       os::Sleep(kMillisecond)) {
    // Without the mutex: a finalizer that is running may need it.
    finalizers.StopThread();
    const Exclusive exclusive;
    if (finalizers.has_thread() && !finalizers.IsTheirThread()) continue;
    if (running.exchange(false)) {
      if (runtime.profiler != nullptr) runtime.profiler.load()->Stop();
      collector->Stop();
    }
    call();
    StartThreads();
    return true;
  }
  return false;
}

void OnMainThreadEnd() {
  const Exclusive exclusive;
  main_thread_ended = true;
  StartKeeperIfNeeded();
}

void OnProcessStart() {
  Runtime& runtime = Runtime::Get();
  this_thread.is_main = true;
  this_thread.Watch();
  if (!runtime.options.WantsReports()) return;
  process_id.set(os::ProcessId());
  RuleLearner* loaded = RuleLearner::Load(runtime.heap.pages().metadata);
  {
    const Exclusive exclusive;
    MakeReportPath(runtime);
    learner = loaded;
    // Another library's constructor may have registered a region already.
    if (running.get() && runtime.profiler != nullptr) runtime.profiler.load()->UseLearner(learner);
  }
  if (runtime.blocks_have_trailers()) GetCollector();
}

void OnProcessExit() {
  // A signal handler may have called exit in the middle of an allocation.
  if (report_path == nullptr || !BelongToThisProcess() || CriticalSection::Active()) return;
  Profiler* profiler = GetProfiler();
  const int error = profiler == nullptr ? ENOMEM : WaitAtCallSite([&] {
    return profiler->Report(report_path->c_str(), /*exiting=*/true);
  });
  if (error != 0) WarnOfLostReport(error);
}

bool BelongToThisProcess() { return process_id.get() != 0 && process_id.get() == os::ProcessId(); }

void BeforeFork() {
  Runtime::Get();
  pthread_mutex_lock(&mutex);
  ForEachLock([](Lock& lock) { lock.Acquire(); });
  Lock::SetThreadHoldsAll(true);
}

void AfterForkInParent() {
  ReleaseAfterFork();
  pthread_mutex_unlock(&mutex);
}

void AfterForkInChild() {
  Runtime& runtime = Runtime::Existing();
  World::ResetAfterFork();
  ForEachLock([](Lock& lock) { lock.ForgetWaiters(); });
  ReleaseAfterFork();
  mutex = PTHREAD_MUTEX_INITIALIZER;
  this_thread.is_main = true;
  main_thread_ended = has_keeper = false;
  if (process_id.get() == 0) return;
  process_id.set(os::ProcessId());
  if (report_path != nullptr) report_path->Update();
  if (runtime.collector == nullptr) return;
  running.set(false);
  runtime.collector.load()->ResetAfterFork(this_thread.mutator, this_thread.region);
  if (runtime.profiler != nullptr) runtime.profiler.load()->ResetAfterFork();
  GetCollector();
}

}  // namespace services

}  // namespace tidemark
