#ifndef TIDEMARK_PROFILER_REPORT_LEDGER_H_
#define TIDEMARK_PROFILER_REPORT_LEDGER_H_

#include "allocator/page.h"
#include "base/word_map.h"
#include "gc/heap/region.h"
#include "profiler/scan/scan_result.h"
#include "profiler/stacks/trailer.h"

namespace tidemark {

// The losses that scans and cycles have found so far. Only the service thread uses it.
struct Ledger {
  struct OfSite {
    Tally lost() const {
      return {leaked.blocks + reclaimed.blocks, leaked.bytes + reclaimed.bytes};
    }

    Tally leaked;
    Tally reclaimed;
    Tally inherited_leaked;  // The parts of those two that were allocated before the fork.
    Tally inherited_reclaimed;
    uint64_t most_lost_bytes = 0;
    uint64_t first_seen_bytes = 0;
    int64_t first_seen_at = 0;
    int64_t last_seen_at = 0;
    uint32_t times_grown = 0;
  };

  // Pages are known by address, so a later page at the same address continues the count.
  struct OfPage {
    size_t size = 0;
    PageType type = PageType::kSmall;
    const Region* region = nullptr;
    size_t leaked_bytes = 0;
    size_t reclaimed_bytes = 0;
  };

  // What one site has lost in one page. The keys of a page's shares are consecutive.
  struct Share {
    static uint64_t Key(uintptr_t page, SiteId site) {
      return page >> kGranuleShift << kSiteBits | site;
    }
    static uintptr_t PageOf(uint64_t key) { return key >> kSiteBits << kGranuleShift; }
    static SiteId SiteOf(uint64_t key) { return key % BitAt(kSiteBits); }

    size_t leaked_bytes = 0;
    size_t reclaimed_bytes = 0;
  };

  struct Scan {
    int64_t at, pause, duration;
    uint64_t heap_bytes, leaked_bytes, reclaimed_bytes;
  };
  static constexpr size_t kScansKept = 1024;

  explicit Ledger(MetadataArena& metadata)
      : metadata(metadata),
        sites(metadata),
        pages(metadata),
        shares(metadata),
        structures(metadata),
        scans(metadata) {}

  void RecordLosses(ScanResult& result, int64_t now);
  // `region` is null for the malloc heap.
  void RecordReclaimed(Range page, PageType type, const Region* region, size_t bytes);
  // For a block with a trailer, after the call above.
  void RecordReclaimedLeak(const Page& page, Range block, Trailer trailer, int64_t now);
  // Does both for a malloc block that the last scan counted as leaked.
  void RecordReclaimedLoss(const Page& page, Range block, Trailer trailer, int64_t now);
  // `live_bytes` are those of the reachable blocks.
  void EndScan(int64_t started_at, int64_t pause, int64_t now, uint64_t live_bytes);

  // Whether any site has lost a block that this process did not inherit.
  bool HasOwnLosses(const Sites& all_sites) const;

  MetadataArena& metadata;
  const int64_t started_at = os::Now();
  SiteMap<OfSite> sites;
  WordMap<OfPage> pages;
  WordMap<Share> shares;
  Vector<ScanResult::StructurePart> structures;
  Vector<Scan> scans;
  Fingerprint lost;  // What the last scan found lost.
  Tally reclaimed;

 private:
  void RecordPages(const ScanResult& result);
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_REPORT_LEDGER_H_
