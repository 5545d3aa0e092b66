#include "profiler/scan/census.h"

#include <algorithm>

#include "base/word_map.h"
#include "host/proc/os_pages.h"

namespace tidemark {

namespace {

// Which OS pages of one heap were in memory at one moment.
class Residency {
 public:
  Residency(Process& process, Range extent) : extent_(extent), words_(process.metadata) {
    if (extent.empty() || !words_.Resize(PageOf(extent.end) / kWordBits + 1)) return;
    OsPages(process.proc).ForEachResident(extent, [&](Range run) {
      Bitmap(words_.data()).Set(PageOf(run.start), PageOf(run.end));
    });
  }

  size_t BytesIn(Range range) const {
    range = range.Intersect(extent_);
    if (range.empty() || words_.empty()) return 0;
    const Bitmap resident(words_.data());
    const Range pages = range.Outward(page_bytes_);
    return resident.Count(PageOf(pages.start), PageOf(pages.end)) * page_bytes_ -
           (resident.Test(PageOf(range.start)) ? range.start - pages.start : 0) -
           (resident.Test(PageOf(range.end - 1)) ? pages.end - range.end : 0);
  }
  size_t all_bytes() const { return BytesIn(extent_); }

 private:
  size_t PageOf(uintptr_t address) const { return (address - extent_.start) / page_bytes_; }

  const size_t page_bytes_ = os::PageBytes();
  const Range extent_;
  Vector<uint64_t> words_;
};

class Counter {
 public:
  using Block = HeapGraph::Block;
  using IndexedSpan = HeapGraph::IndexedSpan;

  Counter(HeapGraph& graph, const Survey* survey, Census& census)
      : graph_(graph),
        survey_(survey),
        census_(census),
        process_(graph.heaps().process),
        in_malloc_heap_(process_, process_.malloc_heap.pages().space.extent()),
        in_managed_heap_(process_, graph.heaps().managed != nullptr
                                       ? graph.heaps().managed->pages().space.extent()
                                       : Range{}),
        positions_(process_.metadata),
        pinning_(process_.metadata) {}

  Doubt Run() {
    census_.totals.free_bytes = in_malloc_heap_.all_bytes();
    // The spans that are most likely to be released meanwhile come first.
    for (const bool fleeting : {true, false}) {
      for (uint32_t span = 0; span < graph_.spans().size(); ++span) {
        const IndexedSpan& indexed = graph_.spans()[span];
        surveyed_ = survey_ != nullptr ? survey_->graph().Find(indexed) : nullptr;
        if (fleeting !=
            (indexed.grid.reciprocal == 0 || (survey_ != nullptr && surveyed_ == nullptr)))
          continue;
        if (!graph_.Breathe()) break;
        CountSpan(span);
      }
    }
    std::sort(census_.holdings.begin(), census_.holdings.end(),
              [](const auto& a, const auto& b) { return a.key() < b.key(); });
    census_.pinning.Swap(pinning_.entries());
    return out_of_memory_ || census_.pinning.lost_elements() ? Doubt::kOutOfMemory : graph_.doubt();
  }

 private:
  template <typename Visit>
  void ForEachAllocated(uint32_t index, Visit visit) const {
    const IndexedSpan& span = graph_.spans()[index];
    // For a peak, trusting `was_full` keeps it in view while the program is freeing it again.
    // In the smallest blocks, the free tag takes the trailer's place.
    const bool all =
        span.was_full && survey_ == nullptr && span.grid.block_bytes > sizeof(FreeBlock);
    for (Block block{index, 0};
         block.index < span.grid.capacity && span.access != IndexedSpan::kGone; ++block.index) {
      __builtin_prefetch(At(graph_.RangeOf(block).end + 8 * span.grid.block_bytes - 1));
      if (!all && !graph_.IsAllocated(block)) continue;
      // Beside the host, a block without a trailer has just been allocated, or trimmed away.
      if (const Trailer trailer = graph_.TrailerOf(block); trailer.written || graph_.is_frozen())
        visit(block, trailer);
    }
  }

  void CountSpan(uint32_t index) {
    const IndexedSpan& span = graph_.spans()[index];
    const Residency& residency = span.managed != nullptr ? in_managed_heap_ : in_malloc_heap_;
    const bool all_resident = residency.BytesIn(span.grid.blocks()) == span.grid.blocks().size();
    const auto resident = [&](Range range) {
      return all_resident ? range.size() : residency.BytesIn(range);
    };
    Usage asked;
    size_t in_blocks = 0;
    ForEachAllocated(index, [&](Block block, Trailer trailer) {
      const Range range = graph_.RangeOf(block);
      const Usage usage{{1, trailer.bytes}, resident(Range::Sized(range.start, trailer.bytes))};
      CountBlock(block, trailer, usage);
      asked.Add(usage);
      in_blocks += resident(range);
    });
    if (span.managed != nullptr || asked.blocks == 0) return;

    Census::Totals& totals = census_.totals;
    const size_t in_span = residency.BytesIn(Range::Sized(span.grid.start, span.memory_bytes));
    if (span.grid.reciprocal == 0) in_blocks = in_span;
    totals.blocks.Add(asked);
    totals.rounding_bytes += in_blocks - asked.resident_bytes;
    totals.gap_bytes += in_span - in_blocks;
    totals.free_bytes -= std::min(totals.free_bytes, in_span);
    if (survey_ == nullptr || 2 * asked.blocks > span.grid.capacity) return;
    ForEachAllocated(index, [&](Block, Trailer trailer) {
      pinning_[trailer.site].Add({{1, trailer.bytes}, (in_span - in_blocks) / asked.blocks});
    });
  }

  void CountBlock(Block block, const Trailer& trailer, const Usage& usage) {
    const SiteId site = trailer.site;
    const bool was_surveyed = surveyed_ != nullptr && block.index < surveyed_->grid.capacity;
    const size_t number = was_surveyed ? surveyed_->first_block + block.index : 0;
    const bool managed = graph_.spans()[block.span].managed != nullptr;
    const Label first = was_surveyed ? survey_->FirstLabel(number) : 0;
    const Label last = was_surveyed ? survey_->LastLabel(number) : 0;
    if (first == 0 && !managed) census_.totals.unreached.Add(graph_.RangeOf(block).start, trailer);

    // Neighbouring blocks mostly have the same key.
    const uint64_t key =
        BitAt(63) | uint64_t{managed} << 62 | uint64_t{site} << 32 | uint64_t{first} << 16 | last;
    if (key != last_key_) {
      size_t* position = positions_.FindOrAdd(key);
      if (position != nullptr && *position == 0 &&
          census_.holdings.PushBack({first,
                                     last,
                                     site,
                                     managed,
                                     survey_ != nullptr ? survey_->Via(site) : Survey::kFromRoot,
                                     {}}))
        *position = census_.holdings.size();
      out_of_memory_ |= position == nullptr || *position == 0;
      if (out_of_memory_) return;
      last_key_ = key;
      last_position_ = *position;
    }
    census_.holdings[last_position_ - 1].usage.Add(usage);
  }

  HeapGraph& graph_;
  const Survey* const survey_;
  const IndexedSpan* surveyed_ = nullptr;  // The span that is being counted, in the survey's graph.
  Census& census_;
  Process& process_;
  const Residency in_malloc_heap_, in_managed_heap_;
  WordMap<size_t> positions_;  // One more than those in `census_.holdings`.
  SiteMap<Usage> pinning_;
  uint64_t last_key_ = 0;
  size_t last_position_ = 0;
  bool out_of_memory_ = false;
};

}  // namespace

Doubt Census::Take(HeapGraph& graph, const Survey* survey) {
  return Counter(graph, survey, *this).Run();
}

}  // namespace tidemark
