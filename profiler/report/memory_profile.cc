#include "profiler/report/memory_profile.h"

#include <algorithm>

namespace tidemark {

void MemoryProfile::RecordScan(Census& found, const Ledger& ledger, int64_t now) {
  RecordPeak(found, now);
  census.totals = found.totals;
  census.roots.Swap(found.roots);
  census.holdings.Swap(found.holdings);
  census.pinning.Swap(found.pinning);

  live.Clear();
  uint64_t leaked_bytes = 0;
  for (const Census::Holding& holding : census.holdings) {
    if (holding.managed) continue;
    Usage usage = holding.usage;
    // Of the blocks that the survey did not reach, all but the lost ones are live.
    const Ledger::OfSite* losses = holding.first == 0 ? ledger.sites.Find(holding.site) : nullptr;
    if (losses != nullptr) {
      usage.blocks -= std::min(usage.blocks, losses->leaked.blocks);
      usage.bytes -= usage.blocks == 0 ? usage.bytes : std::min(usage.bytes, losses->leaked.bytes);
      const double kept = static_cast<double>(usage.bytes) /
                          static_cast<double>(std::max<uint64_t>(holding.usage.bytes, 1));
      usage.resident_bytes =
          static_cast<uint64_t>(kept * static_cast<double>(usage.resident_bytes));
      leaked_bytes += holding.usage.resident_bytes - usage.resident_bytes;
    }
    if (usage.blocks != 0) live[holding.site].Add(usage);
  }
  split.SetHeapParts(census.totals, leaked_bytes);
  scanned_at = split_at = now;
  is_split_stale = true;
}

// The peak is that of resident memory. Bytes that were only asked for break near-ties.
bool MemoryProfile::RecordPeak(const Census& found, int64_t now) {
  const Usage& usage = found.totals.blocks;
  const uint64_t resident = peak.usage.resident_bytes;
  if (usage.resident_bytes <= resident &&
      (usage.bytes <= peak.usage.bytes || usage.resident_bytes < resident - resident / 8))
    return false;
  SiteMap<Usage> sites(metadata);
  for (const Census::Holding& holding : found.holdings) {
    if (!holding.managed) sites[holding.site].Add(holding.usage);
  }
  peak.at = now;
  peak.usage = usage;
  peak.sites.Swap(sites.entries());
  const size_t kept = std::min(peak.sites.size(), Peak::kMaxSites);
  std::nth_element(peak.sites.begin(), peak.sites.begin() + kept, peak.sites.end(),
                   [](const Usage& a, const Usage& b) { return a.bytes > b.bytes; });
  peak.sites.Resize(kept);
  if (scanned_at == 0) {
    split.SetHeapParts(found.totals, 0);
    split_at = now;
    is_split_stale = true;
  }
  return true;
}

void MemoryProfile::CompleteSplit(const Heaps& heaps, MappingLog& log) {
  if (std::exchange(is_split_stale, false))
    is_split_whole = split.MeasureOtherParts(heaps, log, mappings);
}

void MemoryProfile::ExtendHistory(Sites& sites, int64_t time, bool is_last) {
  SiteMap<Tally> usage(metadata);
  for (const auto& site : live) usage[site.id].Add(site);
  for (const auto& site : mappings) {
    if (site.id != kUnknownSite) usage[site.id].Add({site.blocks, site.resident_bytes});
  }
  history.Add({time, is_last, split, usage, census}, sites);
}

}  // namespace tidemark
