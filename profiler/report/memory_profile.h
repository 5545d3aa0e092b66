#ifndef TIDEMARK_PROFILER_REPORT_MEMORY_PROFILE_H_
#define TIDEMARK_PROFILER_REPORT_MEMORY_PROFILE_H_

#include <optional>

#include "profiler/report/history.h"
#include "profiler/report/ledger.h"
#include "profiler/report/memory_split.h"
#include "profiler/scan/census.h"

namespace tidemark {

// What the process's memory is used for, now and earlier: the part of a report that is not about
// leaks. Only the service thread uses it.
struct MemoryProfile {
  struct Peak {
    static constexpr size_t kMaxSites = 4096;

    int64_t at = 0;
    Usage usage;
    Vector<SiteMap<Usage>::Entry> sites;
  };

  explicit MemoryProfile(MetadataArena& metadata)
      : metadata(metadata),
        census(metadata),
        live(metadata),
        mappings(metadata),
        peak{0, {}, Vector<SiteMap<Usage>::Entry>(metadata)},
        history(metadata) {}

  // Takes over what `found` holds. `ledger` must have the same scan's losses.
  void RecordScan(Census& found, const Ledger& ledger, int64_t now);
  // For any census. True if it is a new peak.
  bool RecordPeak(const Census& found, int64_t now);
  // Measures what lies outside the malloc heap, unless that has been done since the last census.
  void CompleteSplit(const Heaps& heaps, MappingLog& log);
  // After both RecordScan and CompleteSplit.
  void ExtendHistory(Sites& sites, int64_t time, bool is_last);

  MetadataArena& metadata;
  int64_t scanned_at = 0;  // Zero before the first scan.
  int64_t split_at = 0;    // Zero before the first census.
  bool is_split_stale = false;
  bool is_split_whole = false;
  Census census;  // Of the last scan.
  SiteMap<Usage> live;
  SiteMap<Usage> mappings;
  MemorySplit split;
  Peak peak;
  History history;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_REPORT_MEMORY_PROFILE_H_
