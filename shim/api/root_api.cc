// tidemark.h: roots and pins.

#include "host/proc/loader.h"
#include "shim/api/handles.h"
#include "shim/api/watched_frees.h"
#include "shim/export.h"

namespace tidemark {

namespace {

int AddRange(const void* start, size_t size, bool excluded) {
  const Range range = Range::Sized(AddressOf(start), size);
  if (start == nullptr || range.empty()) return Status(EINVAL);
  if (!excluded) return Status(Runtime::Get().registry.Add({range}));
  // Managed blocks cannot be excluded: they are not roots, and their shape decides how they are
  // scanned.
  Collector* collector = ExistingCollector();
  if (collector != nullptr && collector->heap().pages().space.extent().Overlaps(range))
    return Status(EINVAL);
  // An exclusion in a library must end when that is unloaded. The loader always frees the library's
  // link_map then, so watch for that free.
  dl_find_object object;
  const uintptr_t module = FindObject(range.start, object) ? AddressOf(object.dlfo_link_map) : 0;
  WatchFreesIn(range);
  WatchFreesIn(Range::Sized(module, 1));
  return Status(Runtime::Get().registry.Add({range, /*excluded=*/true, module}));
}

// The start of the managed or malloc block that contains `address`, or zero if there is none.
uintptr_t BlockStart(const void* address) {
  if (const ManagedBlock block = ManagedBlockOf(address)) return block.range().start;
  const Heap& heap = Runtime::Get().heap;
  const Span* span = heap.SpanOf(address);
  if (span == nullptr || !span->grid.blocks().Contains(AddressOf(address))) return 0;
  const size_t index = span->grid.IndexOf(AddressOf(address));
  return heap.IsAllocated(*span, index) ? span->grid.Block(index).start : 0;
}

}  // namespace

TIDEMARK_EXPORT int tidemark_roots_register(const void* start, size_t size) {
  return AddRange(start, size, /*excluded=*/false);
}

TIDEMARK_EXPORT int tidemark_roots_exclude(const void* start, size_t size) {
  return AddRange(start, size, /*excluded=*/true);
}

TIDEMARK_EXPORT int tidemark_roots_unregister(const void* start) {
  return Status(Runtime::Get().registry.Remove(AddressOf(start)));
}

TIDEMARK_EXPORT int tidemark_pin(void* block) {
  const CriticalSection critical;
  const uintptr_t start = BlockStart(block);
  if (start == 0) return Status(EINVAL);
  WatchFreesIn(Range::Sized(start, 1));
  return Status(Runtime::Get().registry.Pin(start));
}

TIDEMARK_EXPORT int tidemark_unpin(void* block) {
  const uintptr_t start = BlockStart(block);
  return Status(start != 0 ? Runtime::Get().registry.Unpin(start) : EINVAL);
}

TIDEMARK_EXPORT void tidemark_keep_alive(const void* block) {
  Materialize(const_cast<void*>(block));
}

}  // namespace tidemark
