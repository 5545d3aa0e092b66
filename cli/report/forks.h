#ifndef TIDEMARK_CLI_REPORT_FORKS_H_
#define TIDEMARK_CLI_REPORT_FORKS_H_

#include <vector>

#include "cli/report/contribution.h"
#include "cli/report/findings.h"

namespace tidemark::cli {

// A block that was lost before a fork is in the parent's report and in each child's. This sets the
// `duplicate` fields so that it counts once. There is a contribution for each process.
//
// Reports do not identify blocks, so it goes by amounts, for each site and family. Every process
// counts what it allocated itself. What it inherited, less what its ancestors count as their own,
// counts only in the process where that is largest. Suppose that a parent lost 100 blocks, and two
// children inherited 100 and 130: the total is 130, of which the second child has 30.
void MarkForkDuplicates(const std::vector<Findings::JudgedProcess>& processes,
                        std::vector<Contribution>& contributions);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_FORKS_H_
