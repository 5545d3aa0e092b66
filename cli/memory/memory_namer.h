#ifndef TIDEMARK_CLI_MEMORY_MEMORY_NAMER_H_
#define TIDEMARK_CLI_MEMORY_MEMORY_NAMER_H_

#include <optional>
#include <vector>

#include "cli/memory/memory_profile.h"
#include "cli/report/findings.h"
#include "cli/symbols/symbolizer.h"

namespace tidemark::cli {

// Turns one report's roots into holders, and its sites into positions in the findings.
class MemoryNamer {
 public:
  // `merged` leads from the report's sites to `sites`.
  MemoryNamer(Symbolizer& symbolizer, const Report& report, const std::vector<size_t>& merged,
              const std::vector<Site>& sites)
      : symbolizer_(symbolizer), report_(report), merged_(merged), sites_(sites) {}

  HolderName NameHolder(const std::optional<Roots>& roots) const;
  MemoryHistory NameHistory(const MemoryReport& memory) const;
  MemoryProfile NameProfile(const MemoryReport& memory, const MemoryHistory& history) const;

 private:
  HolderName NameRoot(const Root& root) const;
  Holder NameHolding(const MemoryReport::Holding& holding) const;

  Symbolizer& symbolizer_;
  const Report& report_;
  const std::vector<size_t>& merged_;
  const std::vector<Site>& sites_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_MEMORY_MEMORY_NAMER_H_
