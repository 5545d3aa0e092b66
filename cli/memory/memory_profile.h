#ifndef TIDEMARK_CLI_MEMORY_MEMORY_PROFILE_H_
#define TIDEMARK_CLI_MEMORY_MEMORY_PROFILE_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cli/memory/holder_name.h"
#include "cli/memory/memory_report.h"

namespace tidemark::cli {

// Says which sites count as one: gives the site itself, say, or the identity of its own frame.
using SiteKey = std::function<size_t(size_t site)>;

struct Holder : MemoryUsage {
  struct Piece : HeldSite {
    std::string field;
  };

  HolderName name;            // Without a field.
  std::vector<Piece> pieces;  // A site may have several.
};

struct MemoryHistory {
  struct Series {
    size_t site;
    std::vector<uint64_t> bytes;
    HolderName holder;  // The last one that had most of it.
  };

  std::vector<uint64_t> at_ms;
  std::map<std::string, std::vector<uint64_t>> parts;
  std::vector<Series> sites;  // By their largest value, largest first.
};

// The memory of one process or the sum of several, with sites as positions in the findings. Each
// list has a site once, and is sorted largest first: holders and the peak's sites by bytes, and the
// others by resident bytes.
struct MemoryProfile : MemoryCounts {
  size_t processes = 1;
  std::vector<Holder> holders;
  std::map<size_t, HolderName> peak_holders;  // By site, where one is known.

  MemoryUsage LiveTotal() const;
};

// Its times are those of the largest process, and of the largest peak.
MemoryProfile SumOfProfiles(const std::vector<const MemoryProfile*>& profiles);

// Joins the entries that have the same site, and sorts the result.
void JoinSites(std::vector<SiteUsage>& list, bool (*order)(const MemoryUsage&, const MemoryUsage&));
// The same for histories, which must not be empty. The largest gives its site and holder.
void JoinSeries(std::vector<MemoryHistory::Series>& list, const SiteKey& key);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_MEMORY_MEMORY_PROFILE_H_
