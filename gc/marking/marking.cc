#include "gc/marking/marking.h"

namespace tidemark {

namespace {

// Drain first works alone for this long, which is about what waking another worker takes.
constexpr int64_t kSoloTime = 100 * kMicrosecond;
constexpr int64_t kSpinTime = 50 * kMicrosecond;
constexpr int64_t kTimeBetweenRefills = kMillisecond;

}  // namespace

Doubt Marking::Begin(Cycle cycle, Cards* cards, Verifier* verifier) {
  MetadataArena& metadata = context_.heap.metadata();
  for (size_t worker = 0; worker < workers_.size(); ++worker) {
    if (own_markers_[worker] != nullptr) continue;
    const size_t stripe = worker * MarkStacks::kStripes / workers_.size();
    own_markers_[worker] = metadata.New<Marker>(context_, stripe, true);
    if (own_markers_[worker] == nullptr) return Doubt::kOutOfMemory;
    spare_markers_[worker] =
        metadata.New<Marker>(context_, (stripe + 5) % MarkStacks::kStripes, false);
  }
  context_.cycle = cycle;
  context_.cards = cards;
  context_.verifier = verifier;
  context_.doubt.set({});
  context_.root_bytes.set(0);
  Locked locked(context_.for_client_lock);
  context_.for_client.Clear();
  return {};
}

bool Marking::Drain(size_t workers, int64_t deadline, bool prefaults) {
  first_marker().Publish();
  Work(first_marker(), std::min(deadline, os::Now() + kSoloTime));
  if (!context_.stacks.done() && os::Now() < deadline) {
    workers_.Run(workers, [&](size_t worker) {
      while (prefaults && worker == 0 && !context_.stacks.done()) {
        Work(first_marker(), os::Now() + kTimeBetweenRefills);
        if (!context_.stacks.done()) context_.heap.prefaulter().Refill();
      }
      Work(*own_markers_[worker], deadline);
    });
  }
  return context_.stacks.done();
}

bool Marking::TakeBlocksForClient(absl::FunctionRef<void(ManagedBlock)> visit) {
  Locked locked(context_.for_client_lock);
  const bool any = !context_.for_client.empty();
  while (!context_.for_client.empty()) {
    const ManagedBlock block = context_.for_client.PopBack();
    if (block.span->IsAllocated(block.index)) visit(block);
  }
  return any;
}

void Marking::Cancel(Doubt doubt) {
  context_.doubt.set(doubt);
  if (own_markers_[0] != nullptr) Drain(1);
}

void Marking::Work(Marker& marker, int64_t deadline) {
  for (int64_t now = os::Now(), busy_at = now; !context_.stacks.done() && now < deadline;) {
    const bool worked = marker.Work(deadline);
    now = os::Now();
    if (worked) {
      busy_at = now;
    } else if (now - busy_at < kSpinTime) {
      arch::Relax();
    } else {
      os::Sleep(kSpinTime);  // Whoever holds the work may need this core.
    }
  }
}

bool Marking::Help(int64_t deadline) {
  if (context_.stacks.empty()) return false;
  // Defer stops: one that paused this thread while it held work could never finish marking.
  CriticalSection critical;
  for (std::atomic<Marker*>& slot : spare_markers_) {
    Marker* marker = slot.exchange(nullptr);
    if (marker == nullptr) continue;
    bool worked = false;
    while (os::Now() < deadline && marker->Work(deadline)) worked = true;
    slot = marker;
    return worked;
  }
  return false;
}

}  // namespace tidemark
