#ifndef TIDEMARK_CLI_REPORT_STACK_NAMER_H_
#define TIDEMARK_CLI_REPORT_STACK_NAMER_H_

#include <vector>

#include "cli/report/report.h"
#include "cli/symbols/frame.h"
#include "cli/symbols/symbolizer.h"

namespace tidemark::cli {

// Names the stacks of one report. Each of its frames is looked up once, when it is first needed.
class StackNamer {
 public:
  StackNamer(Symbolizer& symbolizer, const Report& report);

  // Without the leading frames of Tidemark's own library.
  Stack Name(const Report::Site& site);

 private:
  const std::vector<Frame>& CallsAt(uint32_t frame);

  Symbolizer& symbolizer_;
  const Report& report_;
  std::vector<bool> is_our_module_;
  std::vector<const std::vector<Frame>*> calls_;  // For each frame, or null.
  Stack scratch_;                                 // So that each stack is allocated only once.
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_STACK_NAMER_H_
