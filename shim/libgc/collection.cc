#include <cstdlib>
#include <cstring>

#include "host/threads/host_thread.h"
#include "include/tidemark.h"
#include "shim/export.h"
#include "shim/libgc/client.h"

namespace tidemark {

// Cycles, the heap's size, roots and statistics.
namespace libgc {

namespace {

// The fields of GC_prof_stats_s, in its order.
struct Statistics {
  Word heap_bytes, free_bytes, unmapped_bytes, allocated_since, allocated_before,
      uncollectable_bytes, collections, other_markers, reclaimed_since, reclaimed_before,
      freed_since, obtained_bytes;
};

Statistics Measure() {
  if (!client.has_started()) return {};
  const ManagedHeap& heap = client.Start().heap();
  const size_t bytes = client.HeapBytes();
  const uint64_t allocated_before = client.allocated_before(),
                 reclaimed_before = client.reclaimed_before();
  return {.heap_bytes = bytes,
          .free_bytes = bytes - std::min(bytes, heap.used_bytes()),
          .unmapped_bytes = 0,
          .allocated_since = heap.allocated_bytes() - allocated_before,
          .allocated_before = allocated_before,
          .uncollectable_bytes = GC_non_gc_bytes,
          .collections = GC_gc_no,
          .other_markers = 0,
          .reclaimed_since = client.region()->reclaimed_bytes.get() - reclaimed_before,
          .reclaimed_before = reclaimed_before,
          .freed_since = 0,
          .obtained_bytes = bytes};
}

void AddToHolds(int change) {
  const LibgcClient::Locking locking(client);
  // Relaxed: the lock orders it with Attend, and other readers want only a hint.
  std::atomic_ref(GC_dont_gc).fetch_add(change, std::memory_order_relaxed);
}

}  // namespace

TIDEMARK_EXPORT void GC_gcollect() { client.Collect(client.default_stop_function); }
TIDEMARK_EXPORT int GC_try_to_collect(StopFunction stop) { return client.Collect(stop) ? 1 : 0; }
TIDEMARK_EXPORT void GC_gcollect_and_unmap() { client.Collect(nullptr); }

TIDEMARK_EXPORT int GC_collect_a_little() {
  client.Start().OfferToAttend();
  client.RunOrAnnounceFinalizers();
  return 0;
}

TIDEMARK_EXPORT void GC_disable() { AddToHolds(1); }
TIDEMARK_EXPORT void GC_enable() { AddToHolds(-1); }
TIDEMARK_EXPORT int GC_is_disabled() { return GC_dont_gc != 0 ? 1 : 0; }

TIDEMARK_EXPORT void GC_alloc_lock() { client.Lock(); }
TIDEMARK_EXPORT void GC_alloc_unlock() { client.Unlock(); }
TIDEMARK_EXPORT void* GC_call_with_alloc_lock(void* (*call)(void*), void* data) {
  const LibgcClient::Locking locking(client);
  return call(data);
}

TIDEMARK_EXPORT int GC_expand_hp(size_t bytes) { return client.ExpandHeap(bytes) ? 1 : 0; }
TIDEMARK_EXPORT void GC_set_max_heap_size(Word bytes) { client.LimitHeap(bytes); }

TIDEMARK_EXPORT void GC_abort_on_oom() {
  os::Warn("the program has run out of memory");
  std::exit(1);
}

TIDEMARK_EXPORT void GC_add_roots(void* start, void* end) {
  client.AddRoots({AddressOf(start), AddressOf(end)});
}
TIDEMARK_EXPORT void GC_remove_roots(void* start, void* end) {
  client.RemoveRootsWithin({AddressOf(start), AddressOf(end)});
}
TIDEMARK_EXPORT void GC_clear_roots() { client.RemoveRootsWithin({0, UINTPTR_MAX}); }

// The registry refuses a range that overlaps an earlier one, which then only stays a root. libgc
// scans stacks whatever is excluded.
TIDEMARK_EXPORT void GC_exclude_static_roots(void* start, void* end) {
  if (start < end && !this_host_thread.stack.Contains(AddressOf(start)))
    tidemark_roots_exclude(start, AddressOf(end) - AddressOf(start));
}

TIDEMARK_EXPORT size_t GC_get_heap_size() { return client.HeapBytes(); }
TIDEMARK_EXPORT size_t GC_get_obtained_from_os_bytes() { return client.HeapBytes(); }
TIDEMARK_EXPORT size_t GC_get_free_bytes() { return Measure().free_bytes; }
TIDEMARK_EXPORT size_t GC_get_unmapped_bytes() { return 0; }
TIDEMARK_EXPORT size_t GC_get_bytes_since_gc() { return Measure().allocated_since; }
TIDEMARK_EXPORT size_t GC_get_total_bytes() {
  return client.has_started() ? client.Start().heap().allocated_bytes() : 0;
}
TIDEMARK_EXPORT size_t GC_get_memory_use() {
  return client.has_started() ? client.Start().heap().used_bytes() : 0;
}

TIDEMARK_EXPORT Word GC_get_full_gc_total_time() {
  return client.Start().stats().pauses.total / kMillisecond;
}

TIDEMARK_EXPORT void GC_get_heap_usage_safe(Word* heap_bytes, Word* free_bytes,
                                            Word* unmapped_bytes, Word* allocated_since,
                                            Word* allocated) {
  const Statistics now = Measure();
  if (heap_bytes != nullptr) *heap_bytes = now.heap_bytes;
  if (free_bytes != nullptr) *free_bytes = now.free_bytes;
  if (unmapped_bytes != nullptr) *unmapped_bytes = now.unmapped_bytes;
  if (allocated_since != nullptr) *allocated_since = now.allocated_since;
  if (allocated != nullptr) *allocated = now.allocated_before + now.allocated_since;
}

// Fields that a newer header adds are filled with ones.
TIDEMARK_EXPORT size_t GC_get_prof_stats(void* result, size_t bytes) {
  const Statistics now = Measure();
  std::memcpy(std::memset(result, 0xff, bytes), &now, std::min(bytes, sizeof(now)));
  return std::min(bytes, sizeof(now));
}
TIDEMARK_EXPORT [[gnu::alias("GC_get_prof_stats")]] size_t GC_get_prof_stats_unsafe(void*, size_t);

TIDEMARK_EXPORT void GC_dump() {
  const Statistics now = Measure();
  os::Warn(Text<200>("after ", now.collections, " collections, the heap has ", now.heap_bytes,
                     " bytes, of which ", now.free_bytes, " are free")
               .view());
}
TIDEMARK_EXPORT [[gnu::alias("GC_dump")]] void GC_dump_named();

}  // namespace libgc

}  // namespace tidemark
