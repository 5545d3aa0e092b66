#include "gc/references/reference_processor.h"

#include <algorithm>
#include <array>

namespace tidemark {

namespace {

// After this many rounds CloseLog runs a last one under the lock, which blocks References::Get.
constexpr int kOpenRounds = 4;

}  // namespace

void ReferenceProcessor::WeakenSoft(SoftPressure pressure) {
  if (pressure.eighths == 0 || !references_.any()) return;
  int64_t newest = kNever;
  if (pressure.eighths < SoftPressure::kAll) {
    Vector<int64_t> times(heap_.metadata());
    ForEachSoft(pressure.region, [&](Attachment& soft) { times.PushBack(soft.last_used.get()); });
    if (times.empty()) return;
    int64_t* last = &times[(times.size() - 1) * pressure.eighths / SoftPressure::kAll];
    std::nth_element(times.begin(), last, times.end());
    newest = *last;
  }
  references_.any_weakened_ = true;
  ForEachSoft(pressure.region, [&](Attachment& soft) {
    if (soft.last_used.get() <= newest) soft.PointAt(soft.address(), /*hide=*/true);
  });
}

void ReferenceProcessor::CloseGate(Cycle cycle, MarkingWay way) {
  references_.cycle_ = cycle;
  references_.gate_ =
      way == MarkingWay::kSnapshot ? References::Gate::kLogging : References::Gate::kClosed;
}

Doubt ReferenceProcessor::CloseLog(absl::FunctionRef<Doubt(const Vector<uintptr_t>&)> trace) {
  Vector<uintptr_t> batch(heap_.metadata());
  const auto trace_batch = [&] {
    return batch.lost_elements() ? Doubt::kOutOfMemory : trace(batch);
  };
  for (int round = 0;; ++round) {
    batch.Clear();
    {
      Locked locked(references_.gets_lock_);
      batch.Swap(references_.gets_);
      if (round == kOpenRounds || (batch.empty() && !batch.lost_elements())) {
        const Doubt doubt = round == kOpenRounds ? trace_batch() : Doubt();
        if (!doubt) references_.gate_ = References::Gate::kClosed;
        return doubt;
      }
    }
    if (Doubt doubt = trace_batch()) return doubt;
  }
}

Doubt ReferenceProcessor::Process(Marking& marking, size_t workers, Stats& stats) {
  if (references_.gate_ == References::Gate::kHeld) references_.gate_ = References::Gate::kClosed;
  if (!references_.any()) return {};
  Vector<ManagedSpan*> condemned(heap_.metadata());
  heap_.ForEachShard([&](Shard& shard) {
    Locked locked(shard.lock());
    shard.attachments().ForEach([&](const SpanAttachments& table) {
      if (shard.IsCondemned(table.span)) condemned.PushBack(&table.span);
    });
  });
  if (condemned.lost_elements()) return Doubt::kOutOfMemory;
  std::array<Discovered, WorkerPool::kMaxWorkers> discovered{};
  const auto process_all = [&](Step step) {
    if (marking.doubt()) return;
    workers_.ForEachIndex(std::min(workers, 1 + condemned.size() / 64), condemned.size(),
                          [&](size_t worker, size_t index) {
                            ProcessSpan(*condemned[index], step, discovered[worker]);
                          });
  };
  FinalizerQueue due;
  const auto mark_what_is_due = [&] {
    for (Discovered& each : discovered) {
      while (Attachment* finalizer = each.finalizers.Pop()) {
        marking.first_marker().AddPointer(finalizer->address());
        due.Push(*finalizer);
      }
    }
    indirect_.DrainForClient(marking, workers);
  };

  const size_t marked_bytes = heap_.MarkedBytes(references_.cycle_);
  has_ordered_ = references_.any_ordered_.get();
  process_all(Step::kWeak);
  references_.gate_ = References::Gate::kOpen;
  if (has_ordered_) {
    for (Discovered& each : discovered) {
      while (const Attachment* finalizer = each.ordered.Pop())
        MarkFromContents(*finalizer, marking);
    }
    indirect_.DrainForClient(marking, workers);
    process_all(Step::kFinalizers);
    mark_what_is_due();
    process_all(Step::kLastFinalizers);
  }
  mark_what_is_due();
  process_all(Step::kPhantoms);

  if (due.first != nullptr)
    stats.finalizing_bytes = heap_.MarkedBytes(references_.cycle_) - marked_bytes;
  references_.finalizers().Publish(due);
  for (const Discovered& each : discovered) {
    stats.references.Add(each.counts);
    stats.disowned_bytes += each.disowned_bytes;
  }
  return marking.doubt();
}

void ReferenceProcessor::ProcessSpan(ManagedSpan& span, Step step, Discovered& discovered) {
  span.shard->lock().LetOthersGoFirst();
  Locked locked(span.shard->lock());
  const SpanAttachments* table = span.attachments;
  if (table == nullptr) return;
  const Strength wanted = step == Step::kPhantoms ? Strength::kPhantom : Strength::kFinal;
  if (step != Step::kWeak && table->counts[static_cast<size_t>(wanted)] == 0) return;
  for (size_t strength = 0; strength < kStrengthCount && step == Step::kWeak; ++strength) {
    discovered.counts.by_strength[strength].encountered += table->counts[strength];
  }
  table->by_block.ForEach([&](uint64_t key, const List<Attachment>& attachments) {
    const ManagedBlock block{&span, key - 1};
    if (attachments.empty() || span.IsLive(references_.cycle_, block.index)) return;
    attachments.ForEach([&](Attachment& each) { ProcessDead(each, block, step, discovered); });
  });
  references_.DropTableIfEmpty(span);
}

void ReferenceProcessor::ProcessDead(Attachment& attachment, ManagedBlock block, Step step,
                                     Discovered& discovered) {
  const Strength strength = attachment.strength;
  const Step own_step = strength == Strength::kPhantom                     ? Step::kPhantoms
                        : strength != Strength::kFinal || !has_ordered_    ? Step::kWeak
                        : attachment.order == FinalizerOrder::kFirstOfLast ? Step::kLastFinalizers
                                                                           : Step::kFinalizers;
  if (step == Step::kWeak) ++discovered.counts[strength].discovered;
  if (step == Step::kWeak && attachment.order != FinalizerOrder::kAny)
    discovered.ordered.Push(attachment);
  if (step != own_step) return;

  ++discovered.counts[strength].cleared;
  if (strength == Strength::kOwner) discovered.disowned_bytes += attachment.owned_bytes;
  if (strength != Strength::kFinal) return references_.Clear(attachment, block);
  attachment.state = Attachment::State::kDue;
  attachment.PointAt(attachment.address(), /*hide=*/false);
  discovered.finalizers.Push(attachment);
}

// It decides only the order. Whatever it misses is marked with the block itself, later on.
void ReferenceProcessor::MarkFromContents(const Attachment& finalizer, Marking& marking) {
  const ManagedBlock block = heap_.BlockAt(finalizer.address());
  const ManagedSpan& span = *block.span;
  const auto follow = [&](uintptr_t address) {
    if (finalizer.order != FinalizerOrder::kFirst || !block.range().Contains(address))
      marking.first_marker().AddPointer(address);
  };
  if (span.is_traced_by_client) return indirect_.ForEachNamedIn(block, follow);
  if (span.scan == ManagedSpan::Scan::kNever) return;

  const Range all = span.PointerWords(block.index);
  std::array<uintptr_t, kWordBits> copy;
  for (uintptr_t at = all.start; at < all.end; at += sizeof(copy)) {
    const Range part = Range::Sized(at, sizeof(copy)).Intersect(all);
    const bool in_place = span.scan != ManagedSpan::Scan::kThroughKernel;
    if (!in_place && !MemoryReader(proc_.memory).Copy(part, copy.data()))
      return marking.Cancel(Doubt::kUnreadableMemory);
    ForEachBit(span.shape->PointerMask((at - all.start) / kWordBytes, part.size() / kWordBytes),
               [&](size_t word) {
                 follow(LoadHostWord(in_place ? At(at) : copy.data(), word) & kAddressMask);
               });
  }
}

void ReferenceProcessor::Finish() {
  {
    Locked locked(references_.gets_lock_);
    references_.gate_ = References::Gate::kOpen;
    references_.gets_.Reset();
  }
  if (!references_.any_weakened_) return;
  ForEachSoft(nullptr, [](Attachment& soft) { soft.PointAt(soft.address(), /*hide=*/false); });
  references_.any_weakened_ = false;
}

// The lock can be dropped between spans: during a cycle, only sweeping releases them.
void ReferenceProcessor::ForEachSoft(const Region* region,
                                     absl::FunctionRef<void(Attachment&)> visit) {
  const auto visit_span = [&](const ManagedSpan& span) {
    if (span.attachments == nullptr) return;
    span.attachments->by_block.ForEach([&](uint64_t, const List<Attachment>& attachments) {
      attachments.ForEach([&](Attachment& each) {
        if (each.strength == Strength::kSoft) visit(each);
      });
    });
  };
  Vector<const ManagedSpan*> spans(heap_.metadata());
  heap_.ForEachShard([&](Shard& shard) {
    if (region != nullptr && &shard.region() != region) return;
    Locked locked(shard.lock());
    shard.attachments().ForEach([&](const SpanAttachments& table) {
      if (!spans.PushBack(&table.span)) visit_span(table.span);
    });
  });
  for (const ManagedSpan* span : spans) {
    Locked locked(span->shard->lock());
    visit_span(*span);
  }
}

}  // namespace tidemark
