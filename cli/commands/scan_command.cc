#include <absl/strings/numbers.h>

#include <filesystem>
#include <set>

#include "cli/commands/commands.h"
#include "cli/commands/reporter.h"
#include "cli/commands/running_process.h"
#include "cli/error.h"
#include "cli/files.h"
#include "cli/report/stand_in.h"
#include "cli/terminal.h"
#include "cli/text.h"
#include "shim/options/output_pattern.h"

namespace tidemark::cli {
namespace {

constexpr int kDefaultTimeoutSeconds = 300;

// Through /proc, the symbolizer can read a container's files, and an executable that has since been
// replaced on disk.
std::vector<std::string> PlacesInProc(const std::vector<RunningProcess>& processes) {
  std::vector<std::string> places;
  std::set<std::string> executables;
  for (const RunningProcess& process : processes) {
    if (!executables.insert(process.Executable()).second) continue;
    places.insert(places.end(), {process.directory() + "/root", process.directory() + "/exe"});
  }
  return places;
}

struct ScanReply {
  std::string contents;
  Report report;
};

ScanReply AskForScan(const RunningProcess& process, int timeout_seconds, bool may_fail) {
  const std::string name = "process " + std::to_string(process.pid());
  const auto parse = [&](std::string contents) {
    Report report = ParseReport("the reply of " + name, contents);
    return ScanReply{std::move(contents), std::move(report)};
  };
  Progress progress("Scanning " + name);
  progress.ShowNow();
  try {
    return parse(process.Scan(timeout_seconds));
  } catch (const Error& error) {
    if (!may_fail) throw;
    return parse(StandInReport(process.pid(), process.Executable(), error.what()));
  }
}

std::string PathInTree(const std::string& pattern, int pid, bool is_first) {
  std::string path;
  ExpandOutputPattern(pattern, std::to_string(pid), is_first,
                      [&](std::string_view piece) { path += piece; });
  return path;
}

int ScanNow(const Arguments& arguments) {
  int pid = 0;
  if (arguments.operands().size() != 1 || !absl::SimpleAtoi(arguments.operands()[0], &pid) ||
      pid <= 0) {
    arguments.RefuseOperands("expected one process id");
  }
  const int timeout = arguments.Number("timeout", 1, 86400).value_or(kDefaultTimeoutSeconds);
  const bool whole_tree = arguments.IsOn("tree");
  const std::optional<std::string> output = arguments.Last("output");
  // The file is replaced, and the link may be /dev/stdout.
  if (std::error_code ignored;
      output && (*output == "-" || std::filesystem::is_symlink(*output, ignored)))
    throw Error("--output=" + *output + ": not a regular file");
  const RunningProcess first = RunningProcess(pid).Program();
  const std::vector<RunningProcess> processes = whole_tree ? first.Tree() : std::vector{first};
  Reporter reporter(arguments, PlacesInProc(processes));

  std::vector<Report> reports;
  for (const RunningProcess& process : processes) {
    ScanReply reply = AskForScan(process, timeout, /*may_fail=*/whole_tree);
    if (output) {
      const std::string path =
          whole_tree ? PathInTree(*output, process.pid(), reports.empty()) : *output;
      ReplaceFile(path, reply.contents);
      reply.report.process.report_name = path;
    }
    reports.push_back(std::move(reply.report));
  }
  const bool shows = !output || arguments.Last(kFormatFlag.name);
  const Findings findings =
      shows ? reporter.Analyse(std::move(reports)) : reporter.AnalyseForSummary(std::move(reports));
  if (output) reporter.Summarise(findings);
  if (shows) reporter.Show(findings);
  return reporter.ExitStatus(findings, 0);
}

}  // namespace

Command ScanCommand() {
  return {.name = "scan",
          .operands = "PID",
          .summary = "Scan a running process now, for leaks and for what holds its memory",
          .flags = {{"tree", "0|1", "Scan all its descendants too, and merge the reports."},
                    {"output", "FILE",
                     "Save the report file, and only sum it up unless --format is given."},
                    kFormatFlag,
                    kShowFlag,
                    kTopFlag,
                    kMinBytesFlag,
                    kDetailsFlag,
                    kOnlyFlag,
                    kSkipFlag,
                    kSuppressionsFlag,
                    kDebugDirFlag,
                    kErrorExitcodeFlag,
                    {"timeout", "1..86400", "Seconds to wait for the process (default: 300)."}},
          .examples =
              "  tidemark scan 4242\n"
              "  tidemark scan 4242 --output=monday.json\n"
              "  tidemark scan --tree 4242 --error-exitcode=23\n",
          .run = ScanNow};
}

}  // namespace tidemark::cli
