#ifndef TIDEMARK_PROFILER_SCAN_CENSUS_H_
#define TIDEMARK_PROFILER_SCAN_CENSUS_H_

#include <cstdint>
#include <tuple>

#include "profiler/scan/scan_result.h"
#include "profiler/scan/survey.h"

namespace tidemark {

// Blocks, the bytes that were asked for, and how many of those are resident.
struct Usage : Tally {
  void Add(const Usage& other) {
    Tally::Add(other);
    resident_bytes += other.resident_bytes;
  }

  uint64_t resident_bytes = 0;
};

// Counts every allocated block, by its site and by the roots that reach it, and accounts for the
// rest of the malloc heap's resident memory. It holds plain data, so that a snapshot can send it.
struct Census {
  struct Holding {
    auto key() const { return std::tuple(first, last, site, managed); }

    Label first;  // Zero for blocks that the survey did not reach, or if there was none.
    Label last;
    SiteId site;
    bool managed;
    SiteId via;  // See Survey::Via.
    Usage usage;
  };
  // Blocks in a span that is mostly free. The resident bytes are their share of its free memory.
  using Pinning = SiteMap<Usage>::Entry;
  struct Totals {
    Usage blocks;  // In the malloc heap.
    uint64_t rounding_bytes = 0;
    uint64_t gap_bytes = 0;   // Free, in spans that have allocated blocks.
    uint64_t free_bytes = 0;  // Free, and elsewhere.
    Fingerprint unreached;    // Of malloc blocks.
  };

  explicit Census(MetadataArena& metadata)
      : roots(metadata), holdings(metadata), pinning(metadata) {}

  // `survey` may be null. If not, it was given `roots` to fill, and may have had an older graph.
  Doubt Take(HeapGraph& graph, const Survey* survey);

  template <typename Visit>
  bool AllParts(Visit visit) {
    return visit(totals) && visit(roots) && visit(holdings) && visit(pinning);
  }

  Totals totals;
  Vector<Root> roots;
  Vector<Holding> holdings;  // In order of key.
  Vector<Pinning> pinning;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_SCAN_CENSUS_H_
