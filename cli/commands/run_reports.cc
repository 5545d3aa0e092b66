#include "cli/commands/run_reports.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <ctime>
#include <set>

#include "cli/error.h"
#include "cli/files.h"
#include "cli/report/stand_in.h"
#include "cli/terminal.h"
#include "cli/text.h"
#include "shim/options/output_pattern.h"

namespace tidemark::cli {
namespace {

// `pid` is a number or a wildcard.
std::string PathOf(const std::string& output, const std::string& pid, bool is_first) {
  std::string path;
  ExpandOutputPattern(output, pid, is_first, [&](std::string_view piece) { path += piece; });
  return path;
}

// The coarse clock never runs ahead of the precise one, so no process of this run can record an
// earlier start time.
uint64_t NowUnixMs() {
  timespec now;
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

void WarnOfError(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    Say(error.what());
  }
}

std::string DirectoryOf(const std::string& output) {
  const std::string directory = DirectoryName(PathOf(output, "0", /*is_first=*/true));
  return directory == DirectoryName(PathOf(output, "1", /*is_first=*/true)) ? directory : "";
}

void CheckWritable(const std::string& output) {
  const std::string path = PathOf(output, "0", /*is_first=*/true);
  const std::string directory = DirectoryOf(output);
  if (directory.empty()) return;  // The host may yet create it.
  if (access((directory + "/").c_str(), W_OK | X_OK) != 0) {
    throw SystemError("cannot write reports in " + directory);
  }
  struct stat status;
  if (path.starts_with("/dev/std") ||
      (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))) {
    throw Error("cannot write a report to " + path + ": not a regular file");
  }
}

}  // namespace

RunReports::RunReports(std::string output)
    : output_(std::move(output)), earlier_files_(ListFiles()), started_unix_ms_(NowUnixMs()) {
  CheckWritable(output_);
}

std::map<std::string, RunReports::Version> RunReports::ListFiles() const {
  std::map<std::string, Version> files;
  for (const bool is_first : {true, false}) {
    for (const std::string& path : Glob(PathOf(EscapeForGlob(output_), "[0-9]*", is_first))) {
      struct stat status;
      if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
      files[path] = {status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    }
  }
  return files;
}

std::string RunReports::directory() const { return DirectoryOf(output_); }

// The sender may be less privileged than this process, so it can name only its own reports.
void RunReports::Receive(const RunListener::Message& message, int first_pid) const {
  const std::string& label = message.text;
  if (directory().empty() || label.find_first_not_of("0123456789-") != std::string::npos ||
      label.substr(0, label.find('-')) != std::to_string(message.sender))
    return;
  const std::string path = PathOf(output_, label, label == std::to_string(first_pid));
  if (!message.attachment.is_open()) {
    unlink(path.c_str());
    return;
  }
  // Only a memory file has seals. Reading anything else could block.
  if (fcntl(message.attachment.number(), F_GET_SEALS) < 0) return;
  lseek(message.attachment.number(), 0, SEEK_SET);
  WarnOfError([&] { ReplaceFile(path, ReadToEnd(message.attachment, path, kMaxReportBytes)); });
}

void RunReports::AddMissing(const std::map<std::string, Roster::Saved>& saved, int first_pid,
                            const std::vector<Report>& reports,
                            std::vector<Roster::Unchecked>& unchecked) const {
  std::set<std::string> found;
  for (const Report& report : reports) found.insert(report.process.report_name);
  for (const auto& [label, process] : saved) {
    const std::string path = PathOf(output_, label, label == std::to_string(first_pid));
    if (!found.contains(path))
      unchecked.push_back(
          {process.pid, process.program, "its report " + Printable(path) + " is gone or damaged"});
  }
}

void RunReports::AddUnchecked(const std::vector<Roster::Unchecked>& processes, int first_pid,
                              size_t max_files, std::vector<Report>& reports) const {
  std::map<std::string, size_t> positions;
  for (size_t i = 0; i < reports.size(); ++i) positions[reports[i].process.report_name] = i;
  for (const Roster::Unchecked& process : processes) {
    const std::string path = PathOf(output_, std::to_string(process.pid), process.pid == first_pid);
    const auto known = positions.find(path);
    if (known == positions.end()) {
      const std::string contents = StandInReport(process.pid, process.program, process.reason);
      const bool saves =
          !process.running && (process.pid == first_pid || &process == processes.data() ||
                               (max_files > 0 && max_files-- > 0));
      if (saves) WarnOfError([&] { ReplaceFile(path, contents); });
      reports.push_back(ParseReport(saves ? path : "", contents));
    } else if (Process& reported = reports[known->second].process;
               !reported.exited && !reported.unchecked) {
      reported.unchecked = process.reason;
      if (!process.running)
        WarnOfError([&] {
          ReplaceFile(path, MarkUnchecked(ReadFile(path, kMaxReportBytes), process.reason));
        });
    }
  }
}

std::vector<Report> RunReports::Collect(uint64_t first_pid) const {
  std::vector<Report> reports;
  for (const auto& [path, version] : ListFiles()) {
    const auto earlier = earlier_files_.find(path);
    if (earlier != earlier_files_.end() && earlier->second == version) continue;
    WarnOfError([&, &path = path] {
      Report report = ReadReport(path);
      const Process& process = report.process;
      const bool is_first = process.pid == first_pid;
      // Another run, older or newer, may be writing reports in the same directory.
      if (process.first_pid.value_or(first_pid) != first_pid) return;
      if (process.started_unix_ms < started_unix_ms_) return;
      const std::string pid = std::to_string(process.pid);
      const bool has_usual_name = path == PathOf(output_, pid, is_first);
      const std::string before_exec =
          PathOf(EscapeForGlob(output_), pid + "-[0-9]*", /*is_first=*/false);
      if (!has_usual_name && fnmatch(before_exec.c_str(), path.c_str(), 0) != 0) return;
      reports.insert(is_first && has_usual_name ? reports.begin() : reports.end(),
                     std::move(report));
    });
  }
  return reports;
}

}  // namespace tidemark::cli
