#include "profiler/report/memory_split.h"

#include <algorithm>

#include "host/proc/loader.h"
#include "host/threads/own_thread.h"

namespace tidemark {

namespace {

// A range whose use is known, whichever mappings it lies in. The kernel merges neighbouring
// mappings, so one may hold several.
struct KnownRange {
  Range range;
  MemorySplit::Part part;  // kPartCount for the malloc heap, which a census has measured.
};

// libc unmaps threads' stacks without telling.
bool IsStillMapped(const MappingLog::Entry& entry, const MemoryMap& map) {
  const Mapping* first = map.Find(entry.range.start);
  return first != nullptr && map.Covers(entry.range) && !(entry.is_stack && first->file_backed);
}

size_t ResidentBytesIn(Range range, const Mapping& mapping, const OsPages& pages) {
  if (mapping.resident_bytes == 0 || range.Contains(mapping.range)) return mapping.resident_bytes;
  const Range part = range.Intersect(mapping.range);
  return mapping.resident_bytes == mapping.range.size() ? part.size()
                                                        : pages.CountResidentBytes(part);
}

MemorySplit::Part PartOfRest(const Mapping& mapping) {
  if (mapping.is_main_stack) return MemorySplit::kStacks;
  return mapping.file_backed && !ModuleAround(mapping.range.start).empty() ? MemorySplit::kGlobals
                                                                           : MemorySplit::kMappings;
}

void ListOwnMemory(const Heaps& heaps, Vector<KnownRange>& known) {
  const auto add_heap = [&](PageHeap& pages, MemorySplit::Part part) {
    known.PushBack({pages.space.extent(), part});
    for (const Range own : {pages.table.mapped(), pages.metadata.mapped(), pages.spare})
      known.PushBack({own, MemorySplit::kMetadata});
  };
  add_heap(heaps.process.malloc_heap.pages(), MemorySplit::kPartCount);
  if (heaps.managed != nullptr) add_heap(heaps.managed->pages(), MemorySplit::kRegions);
  OwnThread::ForEach([&](int, Range stack) { known.PushBack({stack, MemorySplit::kMetadata}); });
}

}  // namespace

void MemorySplit::SetHeapParts(const Census::Totals& totals, uint64_t leaked_bytes) {
  parts[kLeaked] = std::min(leaked_bytes, totals.blocks.resident_bytes);
  parts[kLive] = totals.blocks.resident_bytes - parts[kLeaked];
  parts[kRounding] = totals.rounding_bytes;
  parts[kGaps] = totals.gap_bytes;
  parts[kFree] = totals.free_bytes;
}

bool MemorySplit::MeasureOtherParts(const Heaps& heaps, MappingLog& log, SiteMap<Usage>& by_site) {
  Process& process = heaps.process;
  MemoryMap map(process.metadata);
  Vector<MappingLog::Entry> entries(process.metadata);
  log.CopyTo(entries);
  if (map.Read(process.proc.smaps)) return false;
  const OsPages pages(process.proc);
  high_water_bytes = process.proc.status.NumberAfter("VmHWM:") * kKiB;

  Vector<KnownRange> known(process.metadata);
  ListOwnMemory(heaps, known);
  by_site.Clear();
  for (const MappingLog::Entry& entry : entries) {
    if (!IsStillMapped(entry, map)) continue;
    Usage usage{{1, entry.range.size()}};
    for (const Mapping& mapping : map.Overlapping(entry.range))
      usage.resident_bytes += ResidentBytesIn(entry.range, mapping, pages);
    by_site[entry.site].Add(usage);
    if (entry.is_stack) known.PushBack({entry.range, kStacks});
  }
  for (const Mapping& mapping : map) {
    // The zero-filled end of a module's data.
    if (!mapping.file_backed && mapping.writable)
      known.PushBack(
          {mapping.range.Intersect(ModuleAround(mapping.range.start).Outward(os::PageBytes())),
           kGlobals});
  }

  Vector<size_t> taken(process.metadata);  // By mapping.
  if (!taken.Resize(map.end() - map.begin())) return false;
  std::fill(parts.begin() + kMetadata, parts.end(), 0);
  for (const KnownRange& each : known) {
    for (const Mapping& mapping :
         each.range.empty() ? std::span<const Mapping>() : map.Overlapping(each.range)) {
      size_t& before = taken[&mapping - map.begin()];
      const size_t bytes =
          std::min(ResidentBytesIn(each.range, mapping, pages), mapping.resident_bytes - before);
      before += bytes;
      if (each.part != kPartCount) parts[each.part] += bytes;
    }
  }
  for (const Mapping& mapping : map) {
    const size_t rest = mapping.resident_bytes - taken[&mapping - map.begin()];
    const size_t in_file = mapping.is_shared_memory
                               ? 0
                               : std::min(rest, mapping.resident_bytes - mapping.anonymous_bytes);
    parts[kFiles] += in_file;
    parts[PartOfRest(mapping)] += rest - in_file;
  }
  return true;
}

}  // namespace tidemark
