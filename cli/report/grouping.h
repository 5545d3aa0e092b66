#ifndef TIDEMARK_CLI_REPORT_GROUPING_H_
#define TIDEMARK_CLI_REPORT_GROUPING_H_

#include <vector>

#include "cli/report/findings.h"

// Groups sites by own frame, since one bug may be reached through thousands of stacks.
namespace tidemark::cli {

// Worst first. Needs `ranked_sites`.
std::vector<Finding> GroupLosses(const Findings& findings);

// Fastest first. Memory that different roots hold stays apart.
std::vector<Findings::Growth> GroupGrowth(const Findings& findings);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_GROUPING_H_
