#ifndef TIDEMARK_PROFILER_REPORT_HISTORY_H_
#define TIDEMARK_PROFILER_REPORT_HISTORY_H_

#include <array>
#include <optional>

#include "profiler/report/growth.h"
#include "profiler/report/memory_split.h"
#include "profiler/scan/census.h"

namespace tidemark {

// The memory of the process, and of its larger sites, at the scans of the whole run. The newest
// scans are all kept, and older ones are thinned out evenly, so a month takes no more room than a
// minute.
class History {
 public:
  static constexpr size_t kMaxScans = 96, kNewestKept = 32;
  static constexpr size_t kMaxSites = 1024, kMaxPathSites = 16;
  using Values = std::array<uint64_t, kMaxScans>;

  struct OfSite {
    SiteId id;
    Values bytes;
    // The rest is from the last scan before the process began to tear down.
    Tally tally, earlier_tally;
    Root first_root, last_root;              // Those that hold most of it.
    std::array<SiteId, kMaxPathSites> path;  // From the site itself up to the root's block.
    size_t path_length;
    // Sums over the scans at which it gained. See Turnover.
    uint64_t gained_bytes, net_gained_bytes;
    int64_t change_of_similar;
    bool still_allocates;
  };

  // What one scan has found. `usage` has the live blocks and the mappings. A mapping's bytes are
  // the resident ones.
  struct Scan {
    int64_t time;  // Since the start of the run.
    bool is_last;
    const MemorySplit& split;
    SiteMap<Tally>& usage;
    const Census& census;
  };

  explicit History(MetadataArena& metadata)
      : metadata_(metadata), sites_(metadata), before_(metadata) {}

  // Takes over `scan.usage`.
  void Add(const Scan& scan, Sites& sites);

  std::span<const int64_t> times() const { return {times_.data(), count_}; }
  std::span<const uint64_t> Of(const Values& values) const { return {values.data(), count_}; }
  const Values& part(size_t part) const { return parts_[part]; }
  const Vector<OfSite>& sites() const { return sites_; }
  std::optional<Growth> GrowthOf(const OfSite& site) const;

 private:
  void ThinOut();
  void AdmitLargeSites(const SiteMap<Tally>& usage);
  void NoteHolders(const Census& census, bool is_last);
  uint64_t Largest(const OfSite& site) const;

  MetadataArena& metadata_;
  size_t count_ = 0;
  bool has_ended_ = false;
  std::array<int64_t, kMaxScans> times_;
  std::array<Values, MemorySplit::kPartCount> parts_;
  Vector<OfSite> sites_;
  SiteMap<Tally> before_;  // Every site, at the previous scan.
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_REPORT_HISTORY_H_
