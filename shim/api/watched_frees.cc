#include "shim/api/watched_frees.h"

#include "shim/api/handles.h"

namespace tidemark {

namespace {

void ForEachSpanIn(const PageHeap& pages, Range range, absl::FunctionRef<void(Span&)> visit) {
  range = range.Intersect(pages.space.extent());
  for (uintptr_t at = range.start; at < range.end; at = AlignUp(at + 1, kSegmentBytes)) {
    if (Span* span = pages.table.Find(at)) visit(*span);
  }
}

}  // namespace

void WatchFreesIn(Range range) {
  ForEachSpanIn(Runtime::Get().heap.pages(), range,
                [](Span& span) { span.fast_owner.set(nullptr); });
  Collector* collector = ExistingCollector();
  if (collector == nullptr) return;
  ForEachSpanIn(collector->heap().pages(), range, [](Span& span) {
    if (ManagedSpan* managed = ManagedSpan::Of(&span)) managed->watched.set(true);
  });
}

}  // namespace tidemark
