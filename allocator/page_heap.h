#ifndef TIDEMARK_ALLOCATOR_PAGE_HEAP_H_
#define TIDEMARK_ALLOCATOR_PAGE_HEAP_H_

#include <cstddef>

#include "allocator/address_space.h"
#include "allocator/dirty_budget.h"
#include "allocator/span_table.h"
#include "allocator/window.h"
#include "base/lock.h"
#include "base/metadata_arena.h"
#include "base/relaxed.h"

namespace tidemark {

// The state that all arenas of one heap share: its address space, span table, metadata and budget
// for dirty memory.
struct PageHeap {
  explicit PageHeap(size_t window_bytes) : PageHeap(Window::Claim(window_bytes)) {}
  explicit PageHeap(const Window& window)
      : table(window),
        claim_page(window.claim_page),
        spare(window.spare),
        metadata(window.metadata),
        space(window.pages, table, metadata) {}
  ~PageHeap() {
    os::Unmap(table.mapped());
    os::Unmap(claim_page);
  }

  size_t dirty_bytes() const { return space.dirty_bytes() + dirty_segment_bytes.get(); }

  // How much to purge now. Purging down to three quarters of the limit keeps the system calls large
  // and few.
  size_t ExcessDirtyBytes() const {
    const size_t limit = budget.Limit(space.used_bytes());
    const size_t dirty = dirty_bytes();
    return dirty > limit ? dirty - limit + limit / 4 : 0;
  }

  // While this is true, a span whose blocks are smaller than an OS page is not released, so another
  // thread may read its memory. It is asked under an arena's lock: take each once after a change.
  bool holds_spans() const {
    return holding_process.get() != 0 && holding_process.get() == os::ProcessId();
  }
  void SetHoldsSpans(bool holds) { holding_process.set(holds ? os::ProcessId() : 0); }

  // glibc unmaps a big block, so the host may free one that it has guarded or protected.
  void MakeUsable(Range memory) const {
    os::RemoveGuards(memory);
    if (may_be_protected.get()) os::RemoveProtection(memory);
  }

  // `change` may have wrapped around, to subtract.
  void CountSpanBytes(size_t change) {
    if (counts_span_bytes) span_bytes.add(change);
  }

  void ForEachLock(LockVisitor visit) {
    space.ForEachLock(visit);
    metadata.ForEachLock(visit);
  }

  alignas(kCacheLineBytes) SpanTable table;
  const Range claim_page;
  const Range spare;
  alignas(kCacheLineBytes) MetadataArena metadata;
  AddressSpace space;
  DirtyBudget budget;
  // Such a heap goes to more trouble to keep resident memory low, as by DirtyBudget::ToExchange.
  bool is_for_malloc = false;
  Relaxed<bool> may_be_protected;  // The host has called mprotect on one of its blocks.
  // The sum over all arenas. Each may have up to 1 MiB more that it has not reported.
  Relaxed<size_t> dirty_segment_bytes;
  // The bytes of all spans' blocks, allocated or not. Counting must begin before the first span.
  bool counts_span_bytes = false;
  Relaxed<size_t> span_bytes;
  Relaxed<int> holding_process;  // See holds_spans. A forked child is not it.
};

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_PAGE_HEAP_H_
