#ifndef TIDEMARK_CLI_MEMORY_MEMORY_REPORT_H_
#define TIDEMARK_CLI_MEMORY_MEMORY_REPORT_H_

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/memory/parts.h"
#include "cli/memory/usage.h"
#include "cli/report/root.h"

namespace tidemark::cli {

// What both a report file and the findings say of memory, apart from who holds it.
struct MemoryCounts {
  struct Peak : MemoryUsage {
    uint64_t at_ms = 0;
    std::vector<SiteUsage> sites;
  };

  uint64_t at_ms = 0;
  uint64_t high_water_bytes = 0;
  ResidentParts parts;
  std::vector<SiteUsage> live, mappings;
  std::vector<SiteUsage> pinning;  // The resident bytes are those of the free blocks beside them.
  Peak peak;

  uint64_t resident_bytes() const { return SumOfParts(parts); }
  // A process that has freed its memory again still counts as big.
  uint64_t size() const { return std::max(resident_bytes(), peak.resident_bytes); }
};

struct HeldSite : SiteUsage {
  std::optional<size_t> via;  // The site through which it was first reached, unless by a root.
  bool managed = false;
};

// The keys of a report file that docs/report-format.md lists under "Memory".
struct MemoryReport : MemoryCounts {
  struct Holding {
    Roots roots;
    std::vector<HeldSite> sites;
  };
  struct SiteHistory {
    size_t site;
    std::vector<uint64_t> bytes;
    std::optional<Roots> roots;
  };

  std::vector<Holding> holdings;
  std::vector<uint64_t> history_ms;  // Each list of the history is as long as this.
  std::map<std::string, std::vector<uint64_t>> part_histories;
  std::vector<SiteHistory> site_histories;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_MEMORY_MEMORY_REPORT_H_
