#include "profiler/scan/survey.h"

#include <algorithm>
#include <atomic>

#include "base/prefetch_ring.h"

namespace tidemark {

namespace {

// What one worker reads before the others get a share and the graph breathes: about a millisecond.
// A block counts as at least kBlockCost.
constexpr size_t kRoundBytes = 4 * kMiB;
constexpr size_t kBlockCost = 256;
constexpr size_t kLeastPutOff = 64 * kKiB;

}  // namespace

Survey::Survey(HeapGraph& graph, MappingLog& mappings, WorkerPool* workers, Vector<Root>& roots)
    : graph_(graph),
      roots_(graph, mappings, roots),
      workers_(workers),
      worker_count_(workers == nullptr
                        ? 1
                        : std::min(workers->size(), graph.is_frozen()
                                                        ? kMaxWorkers
                                                        : graph.heaps().process.world.IdleCores())),
      first_labels_(graph.heaps().process.metadata),
      last_labels_(graph.heaps().process.metadata),
      via_(graph.heaps().process.metadata),
      stacks_{Stack(graph.heaps().process.metadata), Stack(graph.heaps().process.metadata),
              Stack(graph.heaps().process.metadata), Stack(graph.heaps().process.metadata)} {}

Doubt Survey::Run() {
  if (Doubt doubt = roots_.Fill()) return doubt;
  if (!first_labels_.Resize(graph_.block_count()) || !via_.Resize(graph_.heaps().sites.size()))
    return Doubt::kOutOfMemory;
  std::fill(via_.begin(), via_.end(), kUnreached);

  Vector<Label> sharing(graph_.heaps().process.metadata);
  for (Label label = 1; label <= roots_.last(); ++label) {
    TraceRoot(label);
    if (shares_.exchange(false)) sharing.PushBack(label);
  }
  pass_ = Pass::kDescending;
  if (!sharing.empty() && !last_labels_.Resize(graph_.block_count())) return Doubt::kOutOfMemory;
  while (!sharing.empty()) TraceRoot(sharing.PopBack());
  pass_ = Pass::kRest;
  TraceUnaligned();
  TraceWhatIsLeft();

  const bool whole = std::ranges::none_of(stacks_, [](const Stack& stack) {
    return stack.pending.lost_elements() || stack.put_off.lost_elements();
  });
  return whole ? graph_.doubt() : Doubt::kOutOfMemory;
}

void Survey::TraceRoot(Label label) {
  label_ = label;
  least_shared_ = label < roots_.first_weak() ? 1 : roots_.first_weak();
  roots_.ForEachPointer(
      label,
      [&](Block block, uintptr_t slot) {
        if (FollowsNow(block, slot, kFromRoot, stacks_[0]))
          Reach(block, kFromRoot, stacks_[0].pending);
      },
      [&] { return Drain(); });
}

[[gnu::always_inline]] inline bool Survey::FollowsNow(Block target, uintptr_t slot, SiteId via,
                                                      Stack& stack) {
  if (slot % kWordBytes == 0 || pass_ == Pass::kRest) [[likely]] {
    return true;
  }
  // Relaxed: as in Reach.
  if (pass_ != Pass::kAscending ||
      std::atomic_ref(first_labels_[graph_.NumberOf(target)]).load(std::memory_order_relaxed) != 0)
    return false;
  // So many are no chance patterns, but packed structures, and the list must stay small.
  if (stack.put_off.size() >= kLeastPutOff + graph_.block_count() / 64) return true;
  stack.put_off.PushBack({target, via, label_});
  return false;
}

void Survey::TraceUnaligned() {
  for (const Stack& stack : stacks_) {
    for (const PutOff& each : stack.put_off) {
      label_ = each.label;
      Reach(each.block, each.via, stacks_[0].pending);
      if (!stacks_[0].pending.empty() && !Drain()) return;
    }
  }
}

// Blocks that are not to be reported are roots. So is every managed block, since a finalizer may
// still use an unreachable one.
void Survey::TraceWhatIsLeft() {
  const Sites& sites = graph_.heaps().sites;
  const auto trace = [&](Root::Kind kind, bool managed, auto is_root) {
    label_ = roots_.Add({kind, 0, {}});
    for (uint32_t span = 0; span < graph_.spans().size(); ++span) {
      if ((graph_.spans()[span].managed != nullptr) != managed) continue;
      for (Block block{span, 0}; block.index < graph_.spans()[span].grid.capacity; ++block.index) {
        if (first_labels_[graph_.NumberOf(block)] == 0 && graph_.IsAllocated(block) &&
            is_root(block))
          Reach(block, kFromRoot, stacks_[0].pending);
      }
      if (!Drain()) return;
    }
  };
  if (sites.hiding_sites() != 0 || sites.any_ignored()) {
    trace(Root::kIgnored, false, [&](Block block) {
      const SiteId site = graph_.TrailerOf(block).site;
      return site == kIgnoredSite || sites.HidesPointers(site);
    });
  }
  if (graph_.heaps().managed != nullptr) trace(Root::kGarbage, true, [](Block) { return true; });
}

[[gnu::always_inline]] inline void Survey::Reach(Block block, SiteId via, Vector<Pending>& stack) {
  const size_t number = graph_.NumberOf(block);
  // Relaxed: workers only agree on who enters a block, and it does no harm if two do.
  const Label first = std::atomic_ref(first_labels_[number]).load(std::memory_order_relaxed);
  if (pass_ != Pass::kDescending) {
    if (first >= least_shared_ && first != label_ && !shares_.get()) shares_.set(true);
    if (first != 0) return;
    std::atomic_ref(first_labels_[number]).store(label_, std::memory_order_relaxed);
  } else {
    const std::atomic_ref last(last_labels_[number]);
    if (first < least_shared_ || first > label_ || last.load(std::memory_order_relaxed) != 0)
      return;
    last.store(label_, std::memory_order_relaxed);
  }
  stack.PushBack({block, 0, via});
}

// False if the survey is abandoned.
bool Survey::Drain() {
  // Most roots hold too little to be worth waking the workers.
  Work(stacks_[0]);
  while (graph_.Breathe()) {
    const auto has_work = [](const Stack& stack) { return !stack.pending.empty(); };
    if (std::ranges::none_of(stacks_, has_work)) return true;
    ShareOut(worker_count_);
    const size_t busy = std::ranges::count_if(stacks_, has_work);
    if (busy > 1) {
      workers_->ForEachIndex(busy, worker_count_,
                             [&](size_t, size_t index) { Work(stacks_[index]); });
    } else {
      Work(*std::ranges::find_if(stacks_, has_work));
    }
  }
  return false;
}

// Gives each empty stack the older half of the fullest, which tends to lead to the most blocks.
void Survey::ShareOut(size_t workers) {
  for (Stack& stack : std::span(stacks_).first(workers)) {
    Vector<Pending>& fullest = std::ranges::max_element(stacks_, {}, [](const Stack& each) {
                                 return each.pending.size();
                               })->pending;
    const size_t half = fullest.size() / 2;
    if (stack.pending.empty() && half != 0 && stack.pending.Append(fullest.data(), half))
      fullest.Resize(std::copy(fullest.begin() + half, fullest.end(), fullest.begin()) -
                     fullest.begin());
  }
}

// A block passes through two queues, so that its label and then its contents are in the cache when
// they are needed.
void Survey::Work(Stack& own) {
  Vector<Pending>& stack = own.pending;
  PrefetchRing<Pending, 16> pointed_to, waiting;
  const auto reach_next = [&] {
    const Pending next = pointed_to.Pop();
    Reach(next.block, next.via, stack);
  };
  for (size_t done = 0;;) {
    while (!waiting.full() && !stack.empty() && done < kRoundBytes) {
      const Pending pending = stack.PopBack();
      const Range range = graph_.RangeOf(pending.block);
      done += std::clamp(range.size(), kBlockCost, HeapGraph::kSliceBytes);
      waiting.Push(pending, range.start);
      __builtin_prefetch(At(range.end - 1));  // For the trailer.
    }
    if (waiting.empty()) {
      if (pointed_to.empty()) return;
      reach_next();
      continue;
    }
    Enter(waiting.Pop(), stack, [&](Block target, uintptr_t slot, SiteId via) {
      if (!FollowsNow(target, slot, via, own)) return;
      if (pointed_to.full()) reach_next();
      pointed_to.Push({target, 0, via}, AddressOf(&first_labels_[graph_.NumberOf(target)]));
    });
  }
}

template <typename Visit>
void Survey::Enter(Pending next, Vector<Pending>& stack, Visit visit) {
  if (!graph_.IsAllocated(next.block)) return;
  const Trailer trailer = graph_.TrailerOf(next.block);
  if (trailer.site < via_.size()) {
    // Relaxed: it is set once, after that of `next.via`, so the links never form a ring.
    const std::atomic_ref via(via_[trailer.site]);
    SiteId unreached = kUnreached;
    if (via.load(std::memory_order_relaxed) == kUnreached)
      via.compare_exchange_strong(unreached, next.via, std::memory_order_relaxed);
  }
  if (graph_.spans()[next.block.span].is_leaf) return;
  if (trailer.bytes > (next.slice + size_t{1}) * HeapGraph::kSliceBytes)
    stack.PushBack({next.block, next.slice + 1, next.via});
  graph_.ForEachPointerInSlice(
      next.block, trailer.bytes, next.slice,
      [&](Block target, uintptr_t slot) { visit(target, slot, trailer.site); });
}

}  // namespace tidemark
