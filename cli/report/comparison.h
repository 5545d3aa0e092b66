#ifndef TIDEMARK_CLI_REPORT_COMPARISON_H_
#define TIDEMARK_CLI_REPORT_COMPARISON_H_

#include "cli/report/findings.h"

namespace tidemark::cli {

// Leaves in `findings` only what was lost since `earlier`. Both must come from one Symbolizer.
void SubtractBase(Findings& findings, const Findings& earlier);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_COMPARISON_H_
