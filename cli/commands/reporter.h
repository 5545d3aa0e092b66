#ifndef TIDEMARK_CLI_COMMANDS_REPORTER_H_
#define TIDEMARK_CLI_COMMANDS_REPORTER_H_

#include <optional>
#include <string>
#include <vector>

#include "cli/commands/arguments.h"
#include "cli/formats/view.h"
#include "cli/report/findings.h"
#include "cli/symbols/suppressions.h"
#include "cli/symbols/symbolizer.h"

// What run, scan and report share: from reports to output and an exit status.
namespace tidemark::cli {

inline constexpr Flag kFormatFlag = {"format", "text|json|html|pprof|folded|prometheus",
                                     "What to write to standard output (default: text)."};
inline constexpr Flag kShowFlag = {
    "show", "lost|live|peak|growing",
    "What folded holds, and what pprof and the flame graph open with."};
inline constexpr Flag kSuppressionsFlag = {
    "suppressions", "PATH", "A file of leak:PATTERN lines, as for LeakSanitizer, to leave out."};
inline constexpr Flag kDebugDirFlag = {
    "debug-dir", "DIR", "Also look here for binaries and debug files. May be repeated."};
inline constexpr Flag kErrorExitcodeFlag = {
    "error-exitcode", "1..255",
    "Exit with this status unless the verdict is clean: on leaks, and on unchecked processes."};
inline constexpr Flag kOnlyFlag = {
    "only", "GLOB", "Judge only programs whose base name or path matches. May be repeated."};
inline constexpr Flag kSkipFlag = {
    "skip", "GLOB", "Leave out programs whose base name or path matches. May be repeated."};
inline constexpr Flag kTopFlag = {"top", "N",
                                  "Show N entries of each list (default for text: 10)."};
inline constexpr Flag kMinBytesFlag = {
    "min-bytes", "N", "Show only entries of at least N bytes. The verdict still counts all."};
inline constexpr Flag kDetailsFlag = {
    "details", "0|1", "Add whole stacks, page addresses and tables of scans to the text."};

class Analysis;

// Analyses reports and prints the findings as the flags above ask. The constructor validates those
// flags, so construct it before any long work.
class Reporter {
 public:
  explicit Reporter(const Arguments& arguments, const std::vector<std::string>& more_places = {});

  // For a file that TIDEMARK_OPTIONS names in place of --suppressions.
  void UseSuppressions(const std::string& path);

  // Whether --only and --skip let this program's reports count.
  bool Judges(const std::string& executable) const;

  Findings Analyse(std::vector<Report> reports);
  // Enough for Summarise and ExitStatus. It names far fewer stacks.
  Findings AnalyseForSummary(std::vector<Report> reports);
  Findings AnalyseFiles(const std::vector<std::string>& paths);  // "-" is standard input.

  void Show(const Findings& findings) const;
  // Prints to standard error the verdict, the worst findings, and the command that shows more.
  void Summarise(const Findings& findings) const;
  int ExitStatus(const Findings& findings, int otherwise) const;

 private:
  void AddIfJudged(Analysis& analysis, Report report) const;

  void (*format_)(const Findings&, const View&);
  View view_;
  std::vector<std::string> only_, skip_;
  std::optional<int> error_exit_status_;
  Suppressions suppressions_;
  Symbolizer symbolizer_;
  std::string report_command_ = "tidemark report";  // With the flags that give the same findings.
};

// The --debug-dir values. Throws an Error if one is unreadable.
std::vector<std::string> DebugPlaces(const Arguments& arguments);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_COMMANDS_REPORTER_H_
