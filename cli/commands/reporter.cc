#include "cli/commands/reporter.h"

#include <absl/strings/str_replace.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>

#include "cli/error.h"
#include "cli/files.h"
#include "cli/formats/formats.h"
#include "cli/report/analysis.h"
#include "cli/report/verdict.h"
#include "cli/terminal.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

constexpr size_t kMaxListedReports = 8;

auto ChooseFormat(const Arguments& arguments) {
  const std::map<std::string, void (*)(const Findings&, const View&)> formats = {
      {"text", PrintText},   {"json", PrintJson},     {"html", PrintHtml},
      {"pprof", PrintPprof}, {"folded", PrintFolded}, {"prometheus", PrintPrometheus}};
  const auto found = formats.find(arguments.Last(kFormatFlag.name).value_or("text"));
  if (found == formats.end()) arguments.RefuseValue(kFormatFlag.name);
  if (found->second == PrintPprof && isatty(STDOUT_FILENO)) {
    throw UsageError("--format=pprof is binary; redirect it, as in '> leaks.pb.gz'");
  }
  return found->second;
}

std::optional<Shown> ChooseShown(const Arguments& arguments) {
  const std::optional<std::string> name = arguments.Last(kShowFlag.name);
  if (!name) return std::nullopt;
  const auto* found = std::find(std::begin(kShownNames), std::end(kShownNames), *name);
  if (found == std::end(kShownNames)) arguments.RefuseValue(kShowFlag.name);
  return static_cast<Shown>(found - std::begin(kShownNames));
}

View ChooseView(const Arguments& arguments) {
  return {.top = arguments.Number(kTopFlag.name, 1, INT_MAX),
          .min_bytes = arguments.Size(kMinBytesFlag.name).value_or(0),
          .details = arguments.IsOn(kDetailsFlag.name),
          .shown = ChooseShown(arguments)};
}

bool AnyGlobMatches(const std::vector<std::string>& globs, const std::string& executable) {
  return std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) {
    return fnmatch(glob.c_str(), executable.c_str(), 0) == 0 ||
           fnmatch(glob.c_str(), BaseName(executable).c_str(), 0) == 0;
  });
}

std::vector<std::string> Joined(std::vector<std::string> first,
                                const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string ShellWord(const std::string& word) {
  if (Printable(word) != word)
    return "$'" + Printable(absl::StrReplaceAll(word, {{"\\", "\\\\"}, {"'", "\\'"}})) + "'";
  if (word.find_first_of(" \"'\\$`&|;<>()[]{}*?!#~") == std::string::npos) return word;
  return "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

Report ReadReportFromInput() {
  const std::string name = "standard input";
  return ParseReport(name, ReadToEnd(Descriptor(dup(STDIN_FILENO)), name, kMaxReportBytes));
}

}  // namespace

std::vector<std::string> DebugPlaces(const Arguments& arguments) {
  std::vector<std::string> places = arguments.All(kDebugDirFlag.name);
  for (const std::string& place : places) {
    if (access(place.c_str(), R_OK) != 0) throw SystemError("--debug-dir=" + place);
  }
  return places;
}

Reporter::Reporter(const Arguments& arguments, const std::vector<std::string>& more_places)
    : format_(ChooseFormat(arguments)),
      view_(ChooseView(arguments)),
      only_(arguments.All(kOnlyFlag.name)),
      skip_(arguments.All(kSkipFlag.name)),
      error_exit_status_(arguments.Number(kErrorExitcodeFlag.name, 1, 255)),
      symbolizer_(Joined(DebugPlaces(arguments), more_places)) {
  if (const auto path = arguments.Last(kSuppressionsFlag.name)) UseSuppressions(*path);
  for (const Flag& flag : {kDebugDirFlag, kOnlyFlag, kSkipFlag}) {
    for (const std::string& value : arguments.All(flag.name)) {
      report_command_ += std::string(" --") + flag.name + "=" + ShellWord(value);
    }
  }
}

void Reporter::UseSuppressions(const std::string& path) {
  suppressions_ = Suppressions::Read(path);
  report_command_ += " --suppressions=" + ShellWord(path);
}

bool Reporter::Judges(const std::string& executable) const {
  return (only_.empty() || AnyGlobMatches(only_, executable)) && !AnyGlobMatches(skip_, executable);
}

void Reporter::AddIfJudged(Analysis& analysis, Report report) const {
  if (!Judges(report.process.executable)) return analysis.LeaveOutProcess();
  analysis.Add(std::move(report));
}

Findings Reporter::Analyse(std::vector<Report> reports) {
  Analysis analysis(symbolizer_, suppressions_);
  for (Report& report : reports) AddIfJudged(analysis, std::move(report));
  return std::move(analysis).Finish();
}

// A summary explains the memory of one process at most: the largest, if it is big.
Findings Reporter::AnalyseForSummary(std::vector<Report> reports) {
  const Report* largest = nullptr;
  uint64_t most = kLeastSummarisedBytes - 1;
  for (const Report& report : reports) {
    if (!report.memory || report.memory->size() <= most || !Judges(report.process.executable))
      continue;
    largest = &report;
    most = report.memory->size();
  }
  for (Report& report : reports) {
    if (&report != largest) report.memory.reset();
  }
  return Analyse(std::move(reports));
}

Findings Reporter::AnalyseFiles(const std::vector<std::string>& paths) {
  Analysis analysis(symbolizer_, suppressions_);
  Progress progress("Reading reports");
  for (size_t i = 0; i < paths.size(); ++i) {
    progress.Update(i, paths.size());
    AddIfJudged(analysis, paths[i] == "-" ? ReadReportFromInput() : ReadReport(paths[i]));
  }
  return std::move(analysis).Finish();
}

void Reporter::Show(const Findings& findings) const { format_(findings, view_); }

int Reporter::ExitStatus(const Findings& findings, int otherwise) const {
  return LeakVerdict(findings).kind == LeakVerdict::kClean ? otherwise
                                                           : error_exit_status_.value_or(otherwise);
}

void Reporter::Summarise(const Findings& findings) const {
  std::fputs(FormatSummary(findings, view_, Palette(STDERR_FILENO)).c_str(), stderr);
  std::string command = report_command_;
  size_t files = 0;
  for (const Process& process : findings.processes) {
    if (!process.report_name.empty() && ++files <= kMaxListedReports)
      command += " " + ShellWord(process.report_name);
  }
  if (files == 0) return;
  if (files > kMaxListedReports)
    command += " (and " + Count(files - kMaxListedReports, "more file") + ")";
  Say("Details: " + command);
}

}  // namespace tidemark::cli
