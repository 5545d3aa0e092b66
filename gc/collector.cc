#include "gc/collector.h"

#include <algorithm>
#include <memory>

#include "gc/cycle_log.h"
#include "host/proc/limits.h"

namespace tidemark {

// A cycle is abandoned if so much, and half the heap's size, is allocated while it is suspended.
constexpr size_t kMaxSuspendedBytes = 64 * kMiB;

Collector::Collector(ServiceThread& thread, MetadataArena& root_memory,
                     const CollectorOptions& options)
    : thread_(thread),
      process_(thread.process()),
      options_(options),
      references_(heap_, root_memory) {
  process_.registry.SetTracedHeap(heap_.pages());
}

void Collector::ResetAfterFork(const Mutator* survivor, const Region* entered) {
  heap_.ResetAfterFork(survivor, entered);
  references_.finalizers().ResetAfterFork();
  engine_.cycles.UndoInterruptedCycle();
  std::construct_at(&engine_, *this);
  Locked locked(stats_lock_);
  stats_ = {};
}

Region* Collector::Register(const RegionSettings& settings) {
  const bool first = !heap_.has_regions();
  Region* region = heap_.Register(settings);
  // Start the workers now: creating a thread takes locks that a host thread might hold later, while
  // it waits for a cycle.
  if (first && region != nullptr) thread_.Run([&] { StartWorkers(); });
  return region;
}

void Collector::SetClient(Client& client) {
  client_ = &client;
  thread_.Run([&] { engine_.cycles.AbandonIfSuspended(); });
}

void Collector::SetLeastHeapBytes(size_t bytes) {
  least_heap_bytes_.set(bytes);
  thread_.Wake();
}

bool Collector::ReleaseCycles() {
  if (!safepoint_.Release()) return false;
  if (!safepoint_.is_held()) thread_.Wake();
  return true;
}

bool Collector::Collect(bool young) {
  const uint64_t asked_after = cycles_begun_;
  if (young) wants_young_cycles_.set(true);
  bool collected = false;
  RunAttended([&] {
    collected = CatchUp(asked_after, young, "request");
    if (!young) heap_.Trim(DirtyBudget::kFloorBytes);
  });
  return collected;
}

void Collector::RunAttended(absl::FunctionRef<void()> task) {
  if (is_held()) return;
  const auto wait = [&] {
    WaitAtCallSite([&] {
      return thread_.Run([&] {
        engine_.is_attended = true;
        task();
        engine_.is_attended = false;
      });
    });
  };
  Client* client = client_;
  client != nullptr ? client->Attend(/*asked=*/true, wait) : wait();
}

bool Collector::CollectHere(const char* rule) {
  return !heap_.has_regions() ||
         (client_ == nullptr && CatchUp(cycles_begun_, /*young=*/false, rule));
}

// Runs a cycle, unless a suitable one numbered above `asked_after` has finished. So threads that
// ask at the same time share one.
bool Collector::CatchUp(uint64_t asked_after, bool young, const char* rule) {
  if ((young ? engine_.last_young : engine_.last_full) > asked_after) return true;
  // Retry once, as a full cycle: most doubts are transient, such as a thread that was slow to stop.
  return !RunCycle(rule, {.young = young}) || !RunCycle(rule, {});
}

void Collector::WithoutTracking(absl::FunctionRef<void()> call) {
  const bool held = thread_.Run([&] {
    ++engine_.tracking_holds;
    engine_.cycles.StopTracking();
    woken_.set(false);
  });
  call();
  if (held) thread_.Run([&] { --engine_.tracking_holds; });
}

Stats Collector::stats() {
  Locked locked(stats_lock_);
  return stats_;
}

void Collector::ForEachLock(LockVisitor visit) {
  visit(stats_lock_);
  references_.ForEachOuterLock(visit);
  weak_slots_.ForEachLock(visit);
  heap_.ForEachLock(visit);
  references_.ForEachInnerLock(visit);
}

void Collector::OnStart() {
  woken_.set(false);
  engine_.throttle.SetCores(process_.world.cores());
  if (heap_.has_regions()) StartWorkers();
}

void Collector::StartWorkers() {
  engine_.cycles.workers().Start(process_.world.cores());
  FollowPlan();
}

int64_t Collector::OnWake() {
  if (!heap_.has_regions() || thread_.has_tasks()) return kNever;
  if (const int core = waker_core_.exchange(-1); core >= 0 && core == sched_getcpu()) {
    process_.proc.LookForSeccompFilter();
    os::LeaveCore(core);
  }
  heap_.prefaulter().Refill();
  if (engine_.cycles.is_suspended()) return ContinueOrAbandon();
  abandon_at_.set(UINT64_MAX);
  // A client that declines most of the time may still have woken this thread in between.
  if (const bool was_woken = woken_.exchange(false); is_held() || (IsPutOff() && !was_woken))
    return kNever;
  if (test_hooks.unpaced) return kNever;
  int64_t deadline = kNever;
  Pacer& pacer = engine_.pacer;
  const Pacer::State state = PacerState();
  if (const Pacer::Decision decision = pacer.Decide(state)) {
    const SoftPressure soft{decision.memory_is_short ? SoftPressure::kAll / 2 : 0};
    if (RunCycle(decision.rule,
                 {.young = decision.young, .soft = soft, .is_small = decision.is_small}) ==
        Doubt::kNoSafepoint)
      return kNever;
    deadline = 0;
  }
  FollowPlan();
  // Look again at once if a thread allocated while the trigger dropped to zero: it may have read
  // the old trigger, and so sent no wake-up.
  return heap_.allocated_bytes() != state.allocated_bytes && pacer.trigger_bytes() == 0
             ? 0
             : std::min(deadline, pacer.next_look());
}

void Collector::OnStop() {
  engine_.cycles.workers().Stop();
  engine_.cycles.StopTracking();
  // The service thread may never restart, so host threads must not be throttled for it.
  engine_.throttle.SetAssistBytes(SIZE_MAX);
}

// A suspended cycle keeps freed spans from being released, so it must not wait for ever.
int64_t Collector::ContinueOrAbandon() {
  if (ContinueCycle() != Doubt::kNoSafepoint) return 0;
  if (heap_.allocated_bytes() < abandon_at_.get()) return kNever;
  engine_.cycles.AbandonIfSuspended();
  woken_.set(false);
  return 0;
}

Doubt Collector::RunCycle(const char* rule, CycleRunner::Request request) {
  if (is_held() || (engine_.cycles.is_suspended() && ContinueCycle() == Doubt::kNoSafepoint))
    return Doubt::kNoSafepoint;
  ++cycles_begun_;
  engine_.rule = rule;
  engine_.is_small = request.is_small;
  engine_.cycle_started_at = os::Now();
  request.expect_survivors = engine_.pacer.expects_survivors();
  request.may_track = engine_.tracking_holds == 0;
  request.client = client_;
  request.is_awaited = engine_.is_attended;
  Prepare();
  woken_.set(true);
  engine_.cycles.Begin(request);
  engine_.time_spent = os::Now() - engine_.cycle_started_at;
  return ContinueCycle();
}

void Collector::Prepare() {
  process_.Prepare(/*asked=*/thread_.runs_task());
  engine_.prepared_at = os::Now();
}

Doubt Collector::ContinueCycle() {
  const int64_t start = os::Now();
  if (start - engine_.prepared_at > kSecond) Prepare();
  const CycleRunner::Result result = engine_.cycles.Run(engine_.is_attended);
  const int64_t duration = engine_.time_spent += os::Now() - start;
  const uint64_t patience = kMaxSuspendedBytes + heap_.used_bytes() / 2;
  abandon_at_.set(result.doubt == Doubt::kNoSafepoint
                      ? std::min(abandon_at_.get(), heap_.allocated_bytes() + patience)
                      : UINT64_MAX);
  if (result.doubt == Doubt::kNoSafepoint) return result.doubt;
  const uint64_t number = cycles_begun_;
  const Stats& cycle = result.stats;
  if (!result.doubt) engine_.last_young = number;
  if (cycle.full_cycles != 0) engine_.last_full = number;
  {
    Locked locked(stats_lock_);
    stats_.Add(cycle);
  }
  if (options_.log) LogCycle(number, engine_.rule, duration, cycle, result.doubt);
  engine_.pacer.Learn({.young = cycle.young_cycles != 0,
                       .cancelled = static_cast<bool>(result.doubt),
                       .was_small = engine_.is_small,
                       .was_too_large = result.was_too_large,
                       .tracked = cycle.way == MarkingWay::kTracked,
                       .left_work = cycle.references[Strength::kFinal].cleared != 0,
                       .duration = duration,
                       .live_bytes = cycle.live_bytes + heap_.owned_elsewhere(),
                       .reclaimed_bytes = cycle.reclaimed_bytes + cycle.disowned_bytes,
                       .finalizing_bytes = cycle.finalizing_bytes,
                       .root_bytes = result.root_bytes,
                       .ceiling_bytes = Ceiling(/*reread_limit=*/cycle.young_cycles == 0)},
                      PacerState());
  woken_.set(false);
  FollowPlan();
  return result.doubt;
}

Pacer::State Collector::PacerState() const {
  Pacer::State state{os::Now(), heap_.used_bytes(), heap_.allocated_bytes(),
                     engine_.cycles.allows_young()};
  state.least_bytes = least_heap_bytes_.get();
  state.needs_allocation = client_ != nullptr;
  state.may_be_small = options_.best_way != MarkingWay::kSnapshot && !wants_young_cycles_.get();
  state.malloc_bytes = MallocBytes();
  state.weak_slots = weak_slots_.size();
  heap_.ForEachRegion(
      [&](const Region& region) { state.region_near_limit |= region.IsNearLimit(); });
  return state;
}

// The heap size at which the whole process would use 5/6 of its memory limit.
size_t Collector::Ceiling(bool reread_limit) {
  const Limits limits(process_.proc.root);
  if (reread_limit) engine_.memory_limit = limits.MemoryBytes();
  const size_t resident = limits.ResidentBytes();
  const size_t heap = heap_.used_bytes() + heap_.pages().dirty_bytes();
  const size_t others = resident - std::min(resident, heap);
  const size_t usable = engine_.memory_limit - engine_.memory_limit / 6;
  return usable - std::min(usable, others);
}

void Collector::FollowPlan() {
  const Pacer& pacer = engine_.pacer;
  trigger_bytes_.set(test_hooks.unpaced ? SIZE_MAX : pacer.trigger_bytes());
  weak_slot_trigger_.set(test_hooks.unpaced ? SIZE_MAX : pacer.weak_slot_trigger());
  least_malloc_bytes_.set(pacer.quiet_malloc_bytes().start);
  most_malloc_bytes_.set(test_hooks.unpaced ? SIZE_MAX : pacer.quiet_malloc_bytes().end);
  engine_.throttle.SetAssistBytes(test_hooks.unpaced ? SIZE_MAX : pacer.assist_bytes());
  heap_.Trim(pacer.reused_bytes());
  heap_.prefaulter().Expect(pacer.expected_bytes());
}

}  // namespace tidemark
