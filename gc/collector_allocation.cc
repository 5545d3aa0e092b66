// The part of Collector that runs on the host's threads: allocation that paces itself and waits for
// room.

#include <algorithm>
#include <cstring>

#include "gc/collector.h"
#include "host/threads/host_thread.h"

namespace tidemark {
namespace {

// A throttled thread owes Throttle::SlicesOwed slices of kSlice for each kStepBytes it allocates.
constexpr int64_t kSlice = 200 * kMicrosecond;
constexpr int64_t kTimerSlack = 50 * kMicrosecond;
constexpr size_t kStepBytes = 32 * kKiB;
constexpr size_t kSlicesPerInstalment = 8;
constexpr size_t kMaxSlicesOwed = 8 * kSlicesPerInstalment;
constexpr int kMaxTriesAtLimit = 200;
// Memory elsewhere takes no time to mark, so little of it is charged to a throttled thread.
constexpr size_t kMaxOwedForOwning = 256 * kKiB;

}  // namespace

void* Collector::Allocate(Mutator& mutator, Region& region, const Shape& shape, size_t bytes,
                          size_t alignment) {
  if (bytes > kMaxBlock) return nullptr;
  bytes += shape.padding;
  void* block = mutator.Allocate(region, shape, bytes, alignment);
  if (block == nullptr) block = AllocateAfterCycles(mutator, region, shape, bytes, alignment);
  Pace(mutator, region);
  return block;
}

// Wakes the service thread if a cycle is due, and throttles the caller. Slices are charged for a
// whole span, but repaid in instalments, one for each run of blocks, to keep each stall short.
void Collector::Pace(Mutator& mutator, const Region& region) {
  if (const uint64_t at = abandon_at_.get();
      at != UINT64_MAX && heap_.allocated_bytes() >= at && abandon_at_.exchange(0) != 0)
    thread_.Wake();
  if (heap_.prefaulter().WantsRefill() && process_.world.cores() > 1) Wake();
  if (IsPutOff()) {
    mutator.TakeUnpacedBytes();
    return;
  }
  if (const size_t bytes = mutator.TakeUnpacedBytes()) {
    if (heap_.used_bytes() >= trigger_bytes_.get() || region.IsNearLimit() ||
        weak_slots_.size() >= weak_slot_trigger_.get())
      WakeOnce();
    Repay(mutator, mutator.slices_owed);
    mutator.slices_owed =
        DivideUp(bytes, kStepBytes) * engine_.throttle.SlicesOwed(heap_.used_bytes());
  }
  const size_t overdue = mutator.slices_owed - std::min(mutator.slices_owed, kMaxSlicesOwed);
  Repay(mutator, std::max(overdue, kSlicesPerInstalment));
  AttendIfWanted();
}

void Collector::OfferToAttend() {
  if (IsPutOff()) return;
  if (heap_.used_bytes() >= trigger_bytes_.get()) WakeOnce();
  AttendIfWanted();
}

void Collector::AttendIfWanted() {
  // A child of a bare clone inherits the wish, without the service thread.
  if (!safepoint_.wants_attendant() || CriticalSection::Active() || !thread_.is_in_this_process())
    return;
  client_.load()->Attend(/*asked=*/false, [&] {
    this_host_thread.wants_to_run = true;
    safepoint_.Attend([&] { thread_.Wake(); });
    this_host_thread.wants_to_run = false;
  });
}

// Finalizers often free malloc's memory, so its growth starts cycles too.
int Collector::SetFinalizer(ManagedBlock block, uintptr_t address,
                            const References::FinalizerRequest& request,
                            References::FinalizerCall* replaced) {
  const int error = references_.SetFinalizer(block, address, request, replaced);
  if (error != 0 || request.call.run == nullptr) return error;
  if (!has_finalizers_.get()) has_finalizers_.set(true);
  if (!Range{least_malloc_bytes_.get(), most_malloc_bytes_.get()}.Contains(MallocBytes()) &&
      !IsPutOff())
    WakeOnce();
  references_.finalizers().WaitIfBehind();
  return 0;
}

void Collector::CollectIfShortOfDescriptors() {
  const DescriptorWatch::Need need = descriptors_.Look();
  if (need == DescriptorWatch::Need::kNone || IsPutOff() || CriticalSection::Active() ||
      test_hooks.unpaced)
    return;
  const int64_t start = os::Now();
  if (need == DescriptorWatch::Need::kFullCycle) LetFinalizersCatchUp();
  const uint64_t asked_after = cycles_begun_;
  RunAttended(
      [&] { CatchUp(asked_after, need == DescriptorWatch::Need::kYoungCycle, "descriptors"); });
  descriptors_.NoteCycle(start, os::Now());
}

// Only briefly: this thread may be the one that is to run them.
void Collector::LetFinalizersCatchUp() {
  for (const int64_t end = os::Now() + 20 * kMillisecond; os::Now() < end; os::Sleep(kSlice)) {
    bool any_due = references_.finalizers().any_automatic_due();
    heap_.ForEachRegion(
        [&](const Region& region) { any_due |= region.finalizers.size.get() != 0; });
    if (!any_due) return;
  }
}

int Collector::SetOwnedBytes(Mutator& mutator, ManagedBlock block, size_t bytes) {
  const Region& region = block.span->shard->region();
  const size_t before = heap_.owned_elsewhere();
  if (const int error = references_.SetOwnedBytes(block, bytes)) return error;
  mutator.AddUnpacedBytes(heap_.owned_elsewhere() > before ? std::min(bytes, kMaxOwedForOwning)
                                                           : 0);
  Pace(mutator, region);
  return 0;
}

void Collector::Repay(Mutator& mutator, size_t slices) {
  for (; slices != 0 && mutator.slices_owed != 0; --slices, --mutator.slices_owed) {
    if (engine_.throttle.SlicesOwed(heap_.used_bytes()) == 0 || safepoint_.wants_attendant()) {
      mutator.slices_owed = 0;
      return;
    }

    this_host_thread.wants_to_run = true;
    const int64_t deadline = os::Now() + kSlice;
    // Sleep on a timer, which wakes this thread on its own core. A wake-up sent by the collector
    // would pull it onto the collector's core.
    if (!engine_.cycles.marking().Help(deadline)) engine_.throttle.Sleep(kSlice - kTimerSlack);
    this_host_thread.wants_to_run = false;
  }
}

void* Collector::AllocateAfterCycles(Mutator& mutator, Region& region, const Shape& shape,
                                     size_t bytes, size_t alignment) {
  const size_t limit = region.limit_bytes();
  if ((limit != 0 && bytes > limit) || bytes > heap_.window().size()) return nullptr;
  // Other threads may take the room that a cycle frees, so retry while cycles keep freeing enough.
  const auto try_after = [&](absl::FunctionRef<bool()> cycle) -> void* {
    for (int tries = limit != 0 ? kMaxTriesAtLimit : 2; tries > 0; --tries) {
      const uint64_t reclaimed = region.reclaimed_bytes.get();
      bool collected = false;
      if (!IsPutOff()) RunAttended([&] { collected = cycle(); });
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
    const auto cycle = [&] { return !RunCycle("limit", {.soft = soft}); };
    if (void* block = try_after(cycle)) return block;
  }
  // The kernel's limit may be on address space, which dirty memory still takes up.
  heap_.pages().space.UnmapAllFree();
  process_.malloc_heap.pages().space.UnmapAllFree();
  return mutator.Allocate(region, shape, bytes, alignment);
}

void Collector::Free(ManagedBlock block) {
  ManagedSpan& span = *block.span;
  heap_.pages().MakeUsable(block.range());
  Locked locked(span.shard->lock());
  if (span.watched.get()) process_.registry.OnFreed(block.range());
  if (span.attachments != nullptr) references_.OnFreed(block);
  if (options_.verify && engine_.cycles.verifier() != nullptr) {
    engine_.cycles.verifier()->ExcuseFreedBlock(block);
  }
  heap_.Free(block);
}

void* Collector::Reallocate(Mutator& mutator, ManagedBlock block, size_t live_bytes, size_t bytes) {
  const ManagedSpan& span = *block.span;
  const Shape& shape = *span.shape;
  // Volatile keeps the address where a cycle will find it. `block` is only a span and an index.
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
  const size_t pins = span.watched.get() ? process_.registry.PinsOf(AddressOf(old)) : 0;
  if (pins != 0) target.span->watched.set(true);
  if ((pins != 0 && process_.registry.Pin(AddressOf(moved), pins) != 0) ||
      (references_.any() && !references_.Move(block, target))) {
    Free(target);
    return nullptr;
  }
  Free(block);
  old = nullptr;
  Pace(mutator, region);
  return moved;
}

}  // namespace tidemark
