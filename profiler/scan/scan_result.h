#ifndef TIDEMARK_PROFILER_SCAN_SCAN_RESULT_H_
#define TIDEMARK_PROFILER_SCAN_SCAN_RESULT_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "allocator/span.h"
#include "base/vector.h"
#include "base/word_map.h"
#include "profiler/stacks/site_map.h"
#include "profiler/stacks/sites.h"
#include "profiler/stacks/trailer.h"

namespace tidemark {

struct Tally {
  void Add(size_t block_bytes) {
    ++blocks;
    bytes += block_bytes;
  }
  void Add(Tally other) {
    blocks += other.blocks;
    bytes += other.bytes;
  }

  uint64_t blocks = 0;
  uint64_t bytes = 0;
};

// Tells whether two sets of blocks are the same.
struct Fingerprint {
  void Add(uintptr_t address, const Trailer& trailer) {
    ++blocks;
    sums[trailer.survey] += MixBits(MixBits(address) + trailer.site);
  }
  // Leaves out the blocks that count as new in the survey that is under way.
  bool Matches(Fingerprint other, unsigned survey) const {
    if (survey != 0) other.sums[survey] = sums[survey];
    return sums == other.sums;
  }

  uint64_t blocks = 0;
  std::array<uint64_t, 4> sums{};  // By Stamp::survey.
};

// What one leak scan found. Its vectors hold plain data, so that a snapshot can send them back to
// the service thread.
struct ScanResult {
  struct OfSite {
    Tally lost;
    Tally inherited;  // The part of `lost` that was allocated before the process was forked.
  };
  struct OfPage {
    uintptr_t address;
    size_t lost_bytes;
  };
  // The lost bytes of one site in one page.
  struct Share {
    static constexpr size_t kMaxCount = 2'000'000;  // Past this, only a site's first is listed.
    uintptr_t page;
    size_t bytes;
    SiteId site;
  };
  // A structure is a lost block, its head, and the lost blocks reachable from it. A part totals the
  // blocks of site `member` in all structures whose head is of site `head`. If `member` is kHeads,
  // it totals the heads themselves.
  struct StructurePart {
    static constexpr SiteId kHeads = SiteId{1} << kSiteBits;

    SiteId head;
    SiteId member;
    bool inherited;  // The heads are.
    bool cycle;
    Tally tally;
  };
  // What to do with a block: make it a suspect, clear it of suspicion, or free it.
  struct Change {
    enum Kind : uint8_t { kSuspect, kClear, kReclaim };

    SiteId site;
    uint16_t index;
    Kind kind;
  };
  // The next `count` entries of `changes` belong to this span. `start` and `serial` reveal whether
  // the span has been released or reused since the scan.
  struct OfSpan {
    Span* span;
    Arena* arena;
    uintptr_t start;
    uint32_t serial;
    uint32_t count;
  };

  explicit ScanResult(MetadataArena& metadata)
      : sites(metadata),
        pages(metadata),
        shares(metadata),
        structures(metadata),
        spans(metadata),
        changes(metadata) {}

  template <typename Visit>
  bool AllVectors(Visit visit) {
    return visit(sites.entries()) && visit(pages) && visit(shares) && visit(structures) &&
           visit(spans) && visit(changes);
  }

  Fingerprint lost;
  SiteMap<OfSite> sites;  // Only its entries reach the service thread from a snapshot.
  Vector<OfPage> pages;
  Vector<Share> shares;
  Vector<StructurePart> structures;  // In order of head.
  Vector<OfSpan> spans;
  Vector<Change> changes;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_SCAN_SCAN_RESULT_H_
