#ifndef TIDEMARK_CLI_REPORT_VERDICT_H_
#define TIDEMARK_CLI_REPORT_VERDICT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cli/report/findings.h"

namespace tidemark::cli {

// The one answer that every format and the exit status give.
struct LeakVerdict {
  enum Kind { kClean, kLeaks, kUnchecked };
  static constexpr const char* kNames[] = {"clean", "leaks", "unchecked"};

  struct Unchecked {
    const Process* process;
    std::string reason;  // A clause, as in "it made no leak scan".
  };

  explicit LeakVerdict(const Findings& findings);

  const char* name() const { return kNames[kind]; }

  Kind kind = kClean;
  std::vector<Unchecked> unchecked;  // There may be some even if the verdict is "leaks".
  uint64_t skip_children_ms = 0;     // The largest of any process.
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_VERDICT_H_
