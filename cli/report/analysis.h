#ifndef TIDEMARK_CLI_REPORT_ANALYSIS_H_
#define TIDEMARK_CLI_REPORT_ANALYSIS_H_

#include <map>
#include <string>
#include <vector>

#include "cli/report/contribution.h"
#include "cli/report/findings.h"
#include "cli/report/report.h"
#include "cli/report/stack_index.h"
#include "cli/symbols/suppressions.h"
#include "cli/symbols/symbolizer.h"

namespace tidemark::cli {

// Merges reports into Findings: symbolizes their stacks, applies suppressions, joins sites with
// equal stacks, and counts each block once. The findings point to the symbolizer's frames, so it
// must outlive them.
class Analysis {
 public:
  Analysis(Symbolizer& symbolizer, Suppressions& suppressions)
      : symbolizer_(symbolizer), suppressions_(suppressions) {}

  void Add(Report report);
  void LeaveOutProcess() { ++findings_.processes_left_out; }
  Findings Finish() &&;

 private:
  Suppressions& SuppressionsIn(const Report& report);
  PatternId IdOfPattern(const std::optional<std::string>& pattern);
  size_t AddSite(const Report::Site& site, Stack stack);
  void AddProcess(const Process& process);
  // Adds the memory profile and the growth of the process that was added last.
  void AddMemory(const Report& report, const std::vector<size_t>& merged,
                 const std::vector<PatternId>& patterns);
  void AddStatistics(const Report& report);

  void CountLosses(Findings::JudgedProcess& process, Contribution& contribution,
                   uint64_t now_unix_ms);
  void CountLinks(const Contribution& contribution);
  void CountGrowth(uint64_t now_unix_ms);
  void CountMemory();

  Symbolizer& symbolizer_;
  Suppressions& suppressions_;
  std::map<std::string, Suppressions> report_suppressions_;  // By their text.
  std::vector<std::string> patterns_ = {""};
  std::map<std::string, PatternId> pattern_ids_;

  Findings findings_;
  std::vector<Contribution> contributions_;                   // One for each process.
  std::vector<std::pair<size_t, Findings::Growth>> growths_;  // Each with its process.
  StackIndex site_positions_;
  std::map<std::pair<uint64_t, uint64_t>, std::string> report_names_;  // By pid and start time.
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_ANALYSIS_H_
