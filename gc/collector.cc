#include "gc/collector.h"

#include <algorithm>
#include <cstring>

#include "gc/cycle_log.h"
#include "gc/host_thread.h"
#include "gc/memory_limit.h"

namespace tidemark {

namespace {

// A thread that is ahead of the collector gives it one slice of time for each step that it
// allocates.
constexpr int64_t kSlice = 200 * kMicrosecond;
constexpr int64_t kTimerSlack = 50 * kMicrosecond;
constexpr size_t kStepBytes = 32 * kKiB;
constexpr int kMaxTriesAtLimit = 200;

}  // namespace

Collector::Collector(Heap& malloc_heap, RootRegistry& registry, MetadataArena& root_memory,
                     const CollectorOptions& options)
    : malloc_heap_(malloc_heap),
      registry_(registry),
      options_(options),
      heap_(options.window_bytes),
      references_(heap_, root_memory) {}

bool Collector::Start() {
  if (thread_.started()) return true;
  if (engine_ == nullptr) engine_ = heap_.metadata().New<Engine>(*this);
  if (engine_ != nullptr && thread_.Start()) return true;
  throttle_.SetAssistBytes(SIZE_MAX);
  return false;
}

void Collector::Stop() { thread_.Stop(); }

void Collector::ResetAfterFork(const Mutator* survivor, const Region* entered) {
  Snapshot::ResetAfterFork();
  thread_.ResetAfterFork();
  heap_.ResetAfterFork(survivor, entered);
  references_.finalizers().ResetAfterFork();
  throttle_.SetAssistBytes(SIZE_MAX);
  throttle_.EndHurry();
  tracking_holds_ = 0;
  stats_ = {};
  if (engine_ == nullptr) return;
  engine_->cycles.workers().Forget();
  engine_->cycles.UndoInterruptedCycle();
  engine_ = nullptr;
}

Region* Collector::Register(const RegionSettings& settings) {
  const bool first = !heap_.has_regions();
  Region* region = heap_.Register(settings);
  // Not later: creating a thread takes locks that one waiting for a cycle might hold.
  if (first && region != nullptr) Run([&] { StartWorkers(); });
  return region;
}

void* Collector::Allocate(Mutator& mutator, Region& region, const Shape& shape, size_t bytes,
                          size_t alignment) {
  if (bytes > kMaxBlock) return nullptr;
  bytes += shape.padding;
  void* block = mutator.Allocate(region, shape, bytes, alignment);
  if (block == nullptr) block = AllocateAfterCycles(mutator, region, shape, bytes, alignment);
  if (const size_t taken = mutator.TakeUnpacedBytes()) Pace(region, taken);
  return block;
}

void Collector::Pace(const Region& region, size_t bytes) {
  const bool due = heap_.used_bytes() >= trigger_bytes_.get() || region.IsNearLimit();
  if (due && !woken_.get() && !woken_.exchange(true)) thread_.Wake();
  const size_t steps = DivideUp(bytes, kStepBytes);
  for (size_t slices = 0; slices < steps * throttle_.SlicesOwed(heap_.used_bytes()); ++slices) {
    this_host_thread.wants_to_run = true;
    const int64_t deadline = os::Now() + kSlice;
    // A timer wakes this thread on its own core. The collector would wake it on the collector's.
    if (!engine_->cycles.marking().Help(deadline)) os::Sleep(kSlice - kTimerSlack);
    this_host_thread.wants_to_run = false;
  }
}

void* Collector::AllocateAfterCycles(Mutator& mutator, Region& region, const Shape& shape,
                                     size_t bytes, size_t alignment) {
  const size_t limit = region.settings().limit_bytes;
  if ((limit != 0 && bytes > limit) || bytes > heap_.window().size()) return nullptr;
  // Other threads may take the room that a cycle makes. That is no reason to fail, so cycles go on
  // for as long as each leaves enough.
  const auto try_after = [&](absl::FunctionRef<bool()> cycle) -> void* {
    for (int tries = limit != 0 ? kMaxTriesAtLimit : 2; tries > 0; --tries) {
      const uint64_t reclaimed = region.reclaimed_bytes.get();
      bool collected = false;
      WaitAtCallSite([&] { return Run([&] { collected = cycle(); }); });
      if (void* block = mutator.Allocate(region, shape, bytes, alignment)) return block;
      if (!collected || region.reclaimed_bytes.get() == reclaimed) break;
      if (limit != 0 && region.live_bytes.get() + BlockBytesFor(bytes, alignment) > limit) break;
    }
    return nullptr;
  };
  mutator.RetireCursors();
  uint64_t asked_after = cycles_begun_;
  for (const bool young : {true, false}) {
    const auto cycle = [&] {
      return CatchUp(std::exchange(asked_after, cycles_begun_ + 1), young, "limit");
    };
    if (void* block = try_after(cycle)) return block;
    asked_after = cycles_begun_;
  }
  for (uint32_t eighths = 1; eighths <= SoftPressure::kAll && references_.any(); eighths *= 2) {
    const SoftPressure soft{eighths,
                            eighths < SoftPressure::kAll && limit != 0 ? &region : nullptr};
    const auto cycle = [&] { return !RunCycle("limit", {.soft = soft}).doubt; };
    if (void* block = try_after(cycle)) return block;
  }
  // The kernel's limit may be on address space, which dirty memory still takes up.
  heap_.pages().space.UnmapAllFree();
  malloc_heap_.pages().space.UnmapAllFree();
  return mutator.Allocate(region, shape, bytes, alignment);
}

void Collector::Free(ManagedBlock block) {
  ManagedSpan& span = *block.span;
  Locked locked(span.shard->lock());
  registry_.OnFreed(block.range());
  if (span.attachments != nullptr) references_.OnFreed(block);
  if (options_.verify && engine_ != nullptr && engine_->cycles.verifier() != nullptr) {
    engine_->cycles.verifier()->ExcuseFreedBlock(block);
  }
  heap_.Free(block);
}

void* Collector::Reallocate(Mutator& mutator, ManagedBlock block, size_t live_bytes, size_t bytes) {
  const ManagedSpan& span = *block.span;
  const Shape& shape = *span.shape;
  // Volatile: the optimiser must not keep only `block`, which holds nothing alive.
  void* volatile old = At(block.range().start);
  const size_t usable = span.usable_bytes();
  if (bytes <= usable && (bytes >= usable / 2 || usable < 2 * kMinAlignment)) {
    if (shape.zeroed && bytes < live_bytes)
      std::memset(static_cast<char*>(old) + bytes, 0, live_bytes - bytes);
    return old;
  }
  // Big blocks are rounded so finely that growing by small steps would take quadratic time.
  const size_t roomy = bytes > usable && bytes > kMaxSmallBlock ? usable + usable / 8 : 0;
  Region& region = span.shard->region();
  void* moved = roomy > bytes ? mutator.Allocate(region, shape, roomy, kMinAlignment) : nullptr;
  if (moved == nullptr) moved = Allocate(mutator, region, shape, bytes);
  if (moved == nullptr) return bytes <= usable ? old : nullptr;
  std::memcpy(moved, old, std::min(live_bytes, bytes));
  const ManagedBlock target = heap_.BlockAt(AddressOf(moved));
  if (references_.any() && !references_.Move(block, target)) {
    Free(target);
    return nullptr;
  }
  registry_.Pin(AddressOf(moved), registry_.OnFreed(block.range()));
  Free(block);
  old = nullptr;
  if (const size_t taken = mutator.TakeUnpacedBytes()) Pace(region, taken);
  return moved;
}

bool Collector::Collect(bool young) {
  const uint64_t asked_after = cycles_begun_;
  bool collected = false;
  Run([&] {
    collected = CatchUp(asked_after, young, "request");
    if (!young) heap_.Trim(DirtyBudget::kFloorBytes);
  });
  return collected;
}

bool Collector::CollectHere(const char* rule) {
  return !heap_.has_regions() || CatchUp(cycles_begun_, /*young=*/false, rule);
}

// Threads that ask at the same time share one cycle.
bool Collector::CatchUp(uint64_t asked_after, bool young, const char* rule) {
  if ((young ? engine_->last_young : engine_->last_full) > asked_after) return true;
  // Most doubts pass, such as a thread that was slow to stop.
  return !RunCycle(rule, {.young = young}).doubt || !RunCycle(rule, {}).doubt;
}

void Collector::WithoutTracking(absl::FunctionRef<void()> call) {
  const bool held = Run([&] {
    ++tracking_holds_;
    engine_->cycles.StopTracking();
  });
  call();
  if (held) Run([&] { --tracking_holds_; });
}

Stats Collector::stats() {
  Locked locked(stats_lock_);
  return stats_;
}

void Collector::ForEachLock(LockVisitor visit) {
  thread_.ForEachLock(visit);
  visit(stats_lock_);
  references_.ForOuterLock(visit);
  heap_.ForEachLock(visit);
  references_.ForEachInnerLock(visit);
  OwnThread::ForEachLock(visit);
}

void Collector::OnStart() {
  // Without a table of its own it opens no file, and so every cycle is cancelled.
  has_own_descriptors_ = UsePrivateDescriptorTable(options_.log || options_.verify);
  if (has_own_descriptors_) engine_->process.proc.Open();
  if (heap_.has_regions()) StartWorkers();
}

void Collector::StartWorkers() {
  engine_->cycles.workers().Start();
  FollowPlan();
}

int64_t Collector::OnWake() {
  int64_t deadline = client_ != nullptr ? client_->OnWake() : kNever;
  if (!options_.paced || !heap_.has_regions() || thread_.has_tasks()) return deadline;
  Pacer& pacer = engine_->pacer;
  woken_.set(false);
  const Pacer::State state = PacerState();
  if (const Pacer::Decision decision = pacer.Decide(state)) {
    const SoftPressure soft{decision.memory_is_short ? SoftPressure::kAll / 2 : 0};
    RunCycle(decision.rule, {.young = decision.young, .soft = soft});
    deadline = 0;
  }
  FollowPlan();
  // A thread that allocated while the plan was changing did not know that it should call.
  return heap_.allocated_bytes() != state.allocated_bytes && pacer.trigger_bytes() == 0
             ? 0
             : std::min(deadline, pacer.next_look());
}

void Collector::OnStop() {
  engine_->cycles.workers().Stop();
  engine_->cycles.StopTracking();
  engine_->process.proc = {};
}

CycleRunner::Result Collector::RunCycle(const char* rule, CycleRunner::Request request) {
  const uint64_t number = ++cycles_begun_;
  cycle_started_at_ = os::Now();
  woken_.set(true);
  request.expect_survivors = engine_->pacer.expects_survivors();
  request.may_track = tracking_holds_ == 0;
  request.observer = client_;
  const CycleRunner::Result result = engine_->cycles.Run(request);
  const Stats& cycle = result.stats;
  const int64_t duration = os::Now() - cycle_started_at_;
  if (!result.doubt) engine_->last_young = number;
  if (cycle.full_cycles != 0) engine_->last_full = number;
  {
    Locked locked(stats_lock_);
    stats_.Add(cycle);
  }
  if (options_.log) LogCycle(number, rule, duration, cycle, result.doubt);
  engine_->pacer.Learn({.young = cycle.young_cycles != 0,
                        .cancelled = static_cast<bool>(result.doubt),
                        .tracked = cycle.way == MarkingWay::kTracked,
                        .left_work = cycle.references[Strength::kFinal].cleared != 0,
                        .duration = duration,
                        .live_bytes = cycle.live_bytes,
                        .reclaimed_bytes = cycle.reclaimed_bytes,
                        .root_bytes = result.root_bytes,
                        .ceiling_bytes = Ceiling(/*reread_limit=*/cycle.young_cycles == 0)},
                       PacerState());
  woken_.set(false);
  FollowPlan();
  return result;
}

Pacer::State Collector::PacerState() const {
  Pacer::State state{os::Now(), heap_.used_bytes(), heap_.allocated_bytes(),
                     engine_->cycles.allows_young()};
  heap_.ForEachRegion(
      [&](const Region& region) { state.region_near_limit |= region.IsNearLimit(); });
  return state;
}

// What the heap may grow to before the process as a whole comes near its limit.
size_t Collector::Ceiling(bool reread_limit) {
  const File& proc = engine_->process.proc.root;
  if (reread_limit && proc.is_open()) engine_->memory_limit = MemoryLimit(proc);
  const size_t resident = ResidentBytes(proc);
  const size_t heap = heap_.used_bytes() + heap_.pages().dirty_bytes();
  const size_t others = resident - std::min(resident, heap);
  const size_t usable = engine_->memory_limit - engine_->memory_limit / 6;
  return usable - std::min(usable, others);
}

void Collector::FollowPlan() {
  const Pacer& pacer = engine_->pacer;
  trigger_bytes_.set(options_.paced ? pacer.trigger_bytes() : SIZE_MAX);
  throttle_.SetAssistBytes(options_.paced ? pacer.assist_bytes() : SIZE_MAX);
  heap_.Trim(pacer.reused_bytes());
}

}  // namespace tidemark
