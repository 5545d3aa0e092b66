#ifndef TIDEMARK_CLI_COMMANDS_RUN_REPORTS_H_
#define TIDEMARK_CLI_COMMANDS_RUN_REPORTS_H_

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "cli/commands/roster.h"
#include "cli/report/report.h"

namespace tidemark::cli {

// Keeps and finds the reports that a command and its descendants write for an `output` option.
class RunReports {
 public:
  // Construct it before the command starts, so that it can tell new files from old. Throws an Error
  // if the output path is not writable.
  explicit RunReports(std::string output);

  // Empty if it depends on the pid.
  std::string directory() const;
  // Writes or removes a report for a process that cannot. Warns if that fails.
  void Receive(const RunListener::Message& message, int first_pid) const;

  // The report of `first_pid` comes first. A damaged new file is skipped with a warning.
  std::vector<Report> Collect(uint64_t first_pid) const;
  // Adds to `unchecked` the processes whose reports are not among `reports`.
  void AddMissing(const std::map<std::string, Roster::Saved>& saved, int first_pid,
                  const std::vector<Report>& reports,
                  std::vector<Roster::Unchecked>& unchecked) const;
  // Makes `reports` say why each process was not checked, and their files too, unless it may yet
  // write its own. It adds at most `max_files` files, besides one for the first of `processes` and
  // one for the first process.
  void AddUnchecked(const std::vector<Roster::Unchecked>& processes, int first_pid,
                    size_t max_files, std::vector<Report>& reports) const;

 private:
  using Version = std::tuple<uint64_t, int64_t, int64_t>;  // Inode and time of the last change.

  std::map<std::string, Version> ListFiles() const;

  std::string output_;
  std::map<std::string, Version> earlier_files_;
  uint64_t started_unix_ms_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_COMMANDS_RUN_REPORTS_H_
