#include "gc/marking/indirect_marking.h"

#include <utility>

#include "host/threads/worker_pool.h"

namespace tidemark {

void IndirectMarking::Prepare(Marking& marking, size_t workers) {
  for (size_t round = 0; MarkValues(marking, round); ++round) marking.Drain(workers);
  if (Doubt doubt = weak_slots_.Sift(marking.cycle())) marking.Cancel(doubt);
}

void IndirectMarking::AskForRoots() {
  named_.addresses().Clear();
  marked_names_ = 0;
  if (client_ != nullptr) client_->NameRoots(named_);
}

// What a block's pointers are may have changed since any earlier stop, so all are asked for.
bool IndirectMarking::Finish(Marking& marking, int64_t budget) {
  marking.TakeBlocksForClient([](ManagedBlock) {});
  heap_.ForEachRegion([&](const Region& region) {
    if (!region.settings().has_client_traced_blocks) return;
    region.ForEachShard([&](const Shard& shard) {
      shard.ForEachSpan([&](ManagedSpan& span) {
        for (size_t word = 0; span.is_traced_by_client && word < span.words(); ++word) {
          ForEachBit(span.LiveBits(marking.cycle(), word), [&](size_t bit) {
            client_->NamePointersIn({&span, word * kWordBits + bit}, named_);
          });
        }
      });
    });
  });
  MarkNamed(marking);
  return Drain(marking, budget == kNever ? kNever : os::Now() + budget);
}

bool IndirectMarking::Drain(Marking& marking, int64_t deadline) {
  for (size_t round = 0; DrainForClient(marking, WorkerPool::kMaxWorkers, deadline); ++round) {
    if (!MarkValues(marking, round)) return true;
  }
  return false;
}

bool IndirectMarking::DrainForClient(Marking& marking, size_t workers, int64_t deadline) {
  const auto ask = [&](ManagedBlock block) { client_->NamePointersIn(block, named_); };
  while (marking.Drain(workers, deadline)) {
    if (!marking.TakeBlocksForClient(ask)) return true;
    MarkNamed(marking);
    if (os::Now() >= deadline) break;
  }
  return false;
}

void IndirectMarking::ForEachNamedIn(ManagedBlock block, absl::FunctionRef<void(uintptr_t)> visit) {
  Vector<uintptr_t>& addresses = named_.addresses();
  const size_t first = addresses.size();
  client_->NamePointersIn(block, named_);
  while (addresses.size() > first) visit(addresses.PopBack());
}

size_t IndirectMarking::KeepRevivable(Marking& marking) {
  if (weak_slots_.empty() && client_ == nullptr) return 0;
  const size_t before = heap_.MarkedBytes(marking.cycle());
  if (Doubt doubt = weak_slots_.ForEachDeadTarget(
          marking.cycle(), /*only_long=*/false,
          [&](uintptr_t target) { marking.first_marker().AddPointer(target); }))
    marking.Cancel(doubt);
  heap_.ForEachShard([&](Shard& shard) {
    if (client_ == nullptr) return;
    shard.attachments().ForEach([&](const SpanAttachments& table) {
      table.by_block.ForEach([&](uint64_t, const List<Attachment>& all) {
        if (!all.empty() && all.first()->strength == Strength::kFinal)
          marking.first_marker().AddPointer(all.first()->address());
      });
    });
  });
  Drain(marking);
  return heap_.MarkedBytes(marking.cycle()) - before;
}

void IndirectMarking::MarkNamed(Marking& marking) {
  const Vector<uintptr_t>& addresses = named_.addresses();
  while (marked_names_ < addresses.size())
    marking.first_marker().AddPointer(addresses[marked_names_++]);
  if (addresses.lost_elements()) marking.Cancel(Doubt::kOutOfMemory);
}

// True if it has marked any. Values that lead to further keys could take a round each. So later
// rounds follow each value a little way at once, and go in both directions in turn.
bool IndirectMarking::MarkValues(Marking& marking, size_t round) {
  constexpr int64_t kTimePerValue = 20 * kMicrosecond;
  if (ephemerons_.empty() || marking.doubt()) return false;
  if (round >= 2) ephemerons_.TurnAround();
  const Cycle cycle = marking.cycle();
  bool any = false;
  const bool whole = ephemerons_.Sift(cycle, [&](size_t position) {
    ephemerons_.lock().AssertHeld();
    const Attachment& ephemeron = *ephemerons_.Get(position);
    const uintptr_t key = ephemeron.address(), value = ~AddressOf(ephemeron.data);
    if (key == 0 || heap_.IsKept(cycle, value)) return true;
    if (!heap_.IsKept(cycle, key)) return false;
    marking.first_marker().AddPointer(value);
    if (round >= 2) marking.Drain(1, os::Now() + kTimePerValue);
    return any = true;
  });
  if (!whole) marking.Cancel(Doubt::kOutOfMemory);
  return any;
}

}  // namespace tidemark
