#include "profiler/report/page_list.h"

#include <algorithm>

namespace tidemark {

void ListPages(Heap& malloc_heap, const ManagedHeap* managed, const Ledger& ledger,
               Vector<ListedPage>& pages) {
  const auto add_span = [&](const Span& span, const Region* region, size_t blocks) {
    const Page& page = *span.page;
    if (pages.empty() || pages.back().address != page.memory.start) {
      const Ledger::OfPage* known = ledger.pages.Find(page.memory.start);
      Ledger::OfPage history = known != nullptr ? *known : Ledger::OfPage{};
      history.size = page.memory.size();
      history.type = page.type;
      history.region = region;
      if (!pages.PushBack({page.memory.start, 0, false, history})) return;
    }
    pages.back().live_bytes += blocks * span.grid.block_bytes;
  };
  malloc_heap.ForEachSpanByPage([&](const Span& span) {
    add_span(span, nullptr, std::max<int64_t>(span.UsedAsSeenFromAfar(), 0));
  });
  const auto add_shard = [&](Shard& shard) {
    shard.arena().ForEachSpanByPage([&](const Span& span) {
      add_span(span, &shard.region(), ManagedSpan::Of(&span)->CountAllocated());
    });
  };
  if (managed != nullptr) managed->ForEachShard(add_shard);
  for (ListedPage& page : pages)
    page.live_bytes -= std::min(page.live_bytes, page.history.leaked_bytes);

  const auto by_address = [](const ListedPage& a, const ListedPage& b) {
    return a.address < b.address;
  };
  std::sort(pages.begin(), pages.end(), by_address);
  const size_t in_use = pages.size();
  ledger.pages.ForEach([&](uint64_t address, const Ledger::OfPage& history) {
    const ListedPage gone{address, 0, true, history};
    if (history.reclaimed_bytes != 0 &&
        !std::binary_search(pages.begin(), pages.begin() + in_use, gone, by_address)) {
      pages.PushBack(gone);
    }
  });
  std::sort(pages.begin(), pages.end(), by_address);
}

}  // namespace tidemark
