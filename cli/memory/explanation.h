#ifndef TIDEMARK_CLI_MEMORY_EXPLANATION_H_
#define TIDEMARK_CLI_MEMORY_EXPLANATION_H_

#include <optional>
#include <vector>

#include "cli/memory/holder_index.h"
#include "cli/report/findings.h"

namespace tidemark::cli {

// The memory of one kind that one own frame is responsible for.
struct MemoryFinding : MemoryUsage {
  enum Kind { kLive, kManaged, kLeak, kMappings, kStacks, kGaps, kPeak, kGrowth };

  Kind kind = kLive;
  std::vector<SiteUsage> sites;      // Largest first, and never empty.
  std::vector<HolderShare> holders;  // Most bytes first.
  std::optional<Findings::Growth> growth;
  const Finding* leak = nullptr;  // Of a kLeak.

  size_t site() const { return sites.front().site; }
};

// Answers "why is this process big?". Each list is ranked by resident bytes.
struct Explanation {
  Explanation(const Findings& findings, const MemoryProfile& profile);

  std::vector<MemoryFinding> live, managed, mappings, pinning, peak;
  // Whether the heap was once well above its present size, so that the present does not explain it.
  bool peak_has_passed = false;
  // The few findings of any kind that explain most. The worst leaks and the fastest growth are
  // among them however small they are.
  std::vector<MemoryFinding> top;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_MEMORY_EXPLANATION_H_
