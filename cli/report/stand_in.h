#ifndef TIDEMARK_CLI_REPORT_STAND_IN_H_
#define TIDEMARK_CLI_REPORT_STAND_IN_H_

#include <cstdint>
#include <string>

namespace tidemark::cli {

// Report files for processes that were not checked, so that saved files give the same verdict
// later.

// A file that says nothing but `reason`.
std::string StandInReport(uint64_t pid, const std::string& executable, const std::string& reason);
// An earlier report of the process, with `reason` added.
std::string MarkUnchecked(const std::string& contents, const std::string& reason);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_STAND_IN_H_
