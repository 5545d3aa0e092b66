#include "shim/life_cycle.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "host/memory/word_filter.h"
#include "host/threads/host_thread.h"
#include "host/threads/signal_action.h"
#include "shim/api/api_guard.h"
#include "shim/api/lsan_api.h"
#include "shim/linkage.h"
#include "shim/thread_state.h"
#include "shim/wrappers/streams.h"

namespace tidemark {

namespace {

constexpr int64_t kFinalizerPatience = 2 * kSecond;

[[gnu::constructor]] void StartLibrary() {
  const int host_errno = errno;
  life_cycle.OnStart();
  errno = host_errno;
}

// Sets up what must be in place before the first stop: signal stacks and the stdio wrappers.
void ExpectStops() {
  SignalStack::Enable(Runtime::Get().signal_stacks);
  this_thread.PrepareForStops();
  ResumeStreamsAfterStops();
}

void MakeCollector(Runtime& runtime) {
  const Options& options = runtime.options;
  const MarkingWay way = options.marking == Options::Marking::kAuto       ? MarkingWay::kTracked
                         : options.marking == Options::Marking::kSnapshot ? MarkingWay::kSnapshot
                                                                          : MarkingWay::kStopped;
  ServiceThread& thread = *runtime.service_thread;
  auto* collector = runtime.heap.pages().metadata.New<Collector>(
      thread, runtime.root_memory,
      CollectorOptions{way, options.verify, options.log, runtime.profiler.load()});
  if (collector == nullptr) return;
  thread.Add(*collector);
  runtime.collector = collector;
}

Finalizers* FinalizersOf(Runtime& runtime) {
  Collector* collector = runtime.collector;
  return collector != nullptr ? &collector->references().finalizers() : nullptr;
}

}  // namespace

// Holds the mutex for a scope. It also preserves errno, disables cancellation, and blocks the
// host's signals, since a handler that forked would deadlock on the mutex.
class LifeCycle::Exclusive {
 public:
  explicit Exclusive(pthread_mutex_t& mutex) : mutex_(mutex) {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
    pthread_mutex_lock(&mutex_);
  }
  ~Exclusive() {
    pthread_mutex_unlock(&mutex_);
    pthread_setcancelstate(cancel_state_, nullptr);
    errno = host_errno_;
  }

 private:
  pthread_mutex_t& mutex_;
  const int host_errno_ = errno;
  const os::SignalsBlocked blocked_{kHostSignals};
  const OutsideRegion outside_;
  int cancel_state_ = 0;
};

void LifeCycle::OnStart() {
  RegisterForkHandlers();
  // Unlike a destructor, this on_exit handler runs after all libraries' destructors, and without
  // the loader's frames on the stack, whose stale pointers could hide leaks.
  on_exit([](int, void*) { life_cycle.OnExit(); }, nullptr);
  at_quick_exit([] { life_cycle.OnEnding(Ending::kExit); });

  Runtime& runtime = Runtime::Get();
  this_thread.is_main = true;
  this_thread.Watch();
  JumpBufferGuard();
  // If stops are likely, prepare now, so that threads created before the first region also get
  // signal stacks.
  if (ComesBeforeLibc() && IsFirstCopy() &&
      (runtime.blocks_have_trailers() || AnyObjectRegistersRegions()))
    ExpectStops();

  if (runtime.options.WantsReports()) {
    process_id_.set(os::ProcessId());
    RuleLearner* learner = RuleLearner::Load(runtime.heap.pages().metadata);
    {
      const Exclusive exclusive(mutex_);
      MakeReportFiles(runtime);
      learner_ = learner;
    }
    // Another library's constructor may already have registered a region, and so started a profiler
    // that still lacks the learner.
    if (runtime.blocks_have_trailers() || running_.get()) Provide(Need::kProfiler);
  }
  started_.set(true);
}

Collector* LifeCycle::GetCollector() {
  Runtime& runtime = Runtime::Get();
  this_thread.PrepareForStops();
  if (!running_.get() || runtime.collector == nullptr) Provide(Need::kCollector);
  return runtime.collector;
}

Profiler* LifeCycle::GetProfiler() {
  Runtime& runtime = Runtime::Get();
  this_thread.PrepareForStops();
  if (!running_.get() || runtime.profiler == nullptr) Provide(Need::kProfiler);
  return runtime.profiler;
}

void LifeCycle::Provide(Need need) {
  Runtime& runtime = Runtime::Existing();
  if (runtime.service_thread == nullptr) ExpectStops();
  const Exclusive exclusive(mutex_);
  const Options& options = runtime.options;
  if (runtime.service_thread == nullptr) {
    runtime.service_thread = runtime.heap.pages().metadata.New<ServiceThread>(
        runtime.heap, runtime.registry, /*keeps_standard_error=*/options.log || options.verify);
  }
  if (runtime.service_thread == nullptr) return;
  // The profiler comes first, since the collector tells it of the traced blocks that it reclaims.
  if (runtime.profiler == nullptr && (need == Need::kProfiler || options.WantsReports()))
    MakeProfiler(runtime);
  if (runtime.collector == nullptr && need == Need::kCollector) {
    MakeCollector(runtime);
    Rouse();
  }
  StartThreads(runtime);
}

void LifeCycle::MakeReportFiles(Runtime& runtime) {
  if (report_files_ != nullptr || !runtime.options.WantsReports()) return;
  report_files_ =
      runtime.heap.pages().metadata.New<ReportFiles>(runtime.options, runtime.root_memory);
}

void LifeCycle::MakeProfiler(Runtime& runtime) {
  const Options& options = runtime.options;
  MetadataArena& metadata = runtime.heap.pages().metadata;
  MakeReportFiles(runtime);
  // Without options, tidemark_report_write still lists pages and cycles.
  Stacks* stacks = runtime.stacks != nullptr
                       ? runtime.stacks
                       : metadata.New<Stacks>(metadata, Range{}, options.frames);
  if (stacks == nullptr || !stacks->sites().is_usable()) return;
  const ProfilerOptions settings{
      .scan = options.leaks != Options::Leaks::kOff,
      .reclaim = options.leaks == Options::Leaks::kReclaim,
      .interval = options.interval_ns,
      .skip_children = options.skip_children_ns,
      .suppressions = options.suppressions.data(),
      .default_suppressions = options.WantsReports() ? DefaultSuppressions(metadata) : ""};
  ServiceThread& thread = *runtime.service_thread;
  auto* profiler =
      metadata.New<Profiler>(thread, runtime.collector, *stacks, report_files_, settings);
  if (profiler == nullptr) return;
  if (runtime.blocks_have_trailers() && !MallocReachesUs()) profiler->NoteOtherMalloc();
  thread.Add(*profiler);
  runtime.profiler = profiler;
}

void LifeCycle::StartThreads(Runtime& runtime) {
  ServiceThread& thread = *runtime.service_thread;
  if (!running_.get()) {
    process_id_.set(os::ProcessId());
    // Running an empty task waits until the thread has opened its /proc files, which the host's
    // next call, such as chroot or setuid, could make impossible. A skipped child will
    // probably never need them.
    const bool idle = runtime.collector == nullptr && IsSkipped();
    running_.set(idle ? thread.Start(skipped_until_) : thread.Start() && thread.Run([] {}));
    if (wants_finalizer_thread_) FinalizersOf(runtime)->StartThread();
  }
  if (running_.get() && runtime.profiler != nullptr && learner_ != nullptr)
    runtime.profiler.load()->UseLearner(*learner_);
}

void LifeCycle::Rouse() {
  ServiceThread* thread = Runtime::Existing().service_thread;
  if (running_.get() && thread->may_be_idle()) thread->Run([] {});
}

bool LifeCycle::StartFinalizerThread() {
  Finalizers& finalizers = *FinalizersOf(Runtime::Existing());
  if (finalizers.has_thread()) return true;
  const Exclusive exclusive(mutex_);
  if (!std::exchange(wants_finalizer_thread_, true)) {
    std::atexit([] { FinalizersOf(Runtime::Existing())->Halt(); });
  }
  return finalizers.StartThread();
}

bool LifeCycle::WithoutOwnThreads(absl::FunctionRef<void()> call) {
  Runtime& runtime = Runtime::Existing();
  if (runtime.service_thread == nullptr) {
    call();
    return true;
  }
  for (const int64_t deadline = os::Now() + kFinalizerPatience; os::Now() < deadline;
       os::Sleep(kMillisecond)) {
    // Without the mutex: a finalizer that is running may need it.
    if (Finalizers* finalizers = FinalizersOf(runtime)) finalizers->StopThread();
    const Exclusive exclusive(mutex_);
    const Finalizers* finalizers = FinalizersOf(runtime);
    if (finalizers != nullptr && finalizers->has_thread() && !finalizers->IsTheirThread()) continue;
    if (running_.exchange(false)) runtime.service_thread.load()->Stop();
    call();
    StartThreads(runtime);
    return true;
  }
  return false;
}

}  // namespace tidemark
