#include <absl/strings/str_replace.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "cli/commands/child.h"
#include "cli/commands/commands.h"
#include "cli/commands/preload.h"
#include "cli/commands/reporter.h"
#include "cli/commands/roster.h"
#include "cli/commands/run_listener.h"
#include "cli/commands/run_reports.h"
#include "cli/error.h"
#include "cli/files.h"
#include "cli/terminal.h"
#include "shim/options/options.h"

namespace tidemark::cli {
namespace {

constexpr Flag kLibraryFlags[] = {
    {"leaks", "off|report|reclaim", "Scan the heap for leaks, or also free them (default: off)."},
    {"interval", "SECONDS", "Time between leak scans (default: 60)."},
    {"output", "PATH", "Where reports go; %p is the pid (default: tidemark.%p.json)."},
    kSuppressionsFlag,
    {"frames", "1..256", "How many frames of each allocation stack to keep (default: 30)."},
    {"skip-children", "SECONDS", "Do not check forked children that end sooner than this."},
    {"max-reports", "N", "How many forked children keep a report file (default: 100)."},
    {"marking", "auto|snapshot|stopped", "How managed cycles mark (default: auto)."},
    {"verify", "0|1", "Check each cycle with an independent marker."},
    {"log", "0|1", "Write a line for each cycle to standard error."},
};

constexpr Flag kLibgcFlag = {"libgc", "0|1",
                             "Run a client of Boehm's collector, libgc, on Tidemark's."};

std::string Escape(const std::string& value) {
  std::string escaped;
  for (char c : value) {
    if (std::string_view("\\, \t\r\n").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

// Builds TIDEMARK_OPTIONS from its inherited value and the flags, and parses it as the library
// will.
class LibraryOptions {
 public:
  explicit LibraryOptions(const Arguments& arguments) {
    if (const char* inherited = std::getenv("TIDEMARK_OPTIONS")) {
      if (!Append(inherited)) throw UsageError("TIDEMARK_OPTIONS: " + complaint_);
    }
    for (const Flag& flag : kLibraryFlags) {
      const std::optional<std::string> value = arguments.Last(flag.name);
      if (value && !Set(flag.name, *value)) arguments.RefuseValue(flag.name);
    }
    // The host may change directory before the library needs the file.
    const std::string suppressions = options_.suppressions.data();
    if (!suppressions.empty() && !suppressions.starts_with('/') &&
        !Set(kSuppressionsFlag.name, AbsolutePath(suppressions))) {
      throw UsageError(complaint_);
    }
  }

  const std::string& text() const { return text_; }
  const Options& options() const { return options_; }

 private:
  bool Set(const std::string& name, const std::string& value) {
    return Append(absl::StrReplaceAll(name, {{"-", "_"}}) + "=" + Escape(value));
  }

  bool Append(const std::string& more) {
    // A trailing, unpaired backslash would escape the comma that is added next.
    const size_t backslashes = text_.size() - (text_.find_last_not_of('\\') + 1);
    if (backslashes % 2 == 1) text_ += '\\';
    text_ += (text_.empty() ? "" : ",") + more;
    const auto keep_first = [](std::string_view line, void* context) {
      std::string& complaint = *static_cast<std::string*>(context);
      if (complaint.empty()) complaint = line;
    };
    return ParseOptions(text_, options_, keep_first, &complaint_);
  }

  std::string text_;
  Options options_;
  std::string complaint_;
};

void PrepareEnvironment(const std::string& program, const std::string& options, Library kind) {
  const std::string library = FindLibrary(kind);
  if (const auto reason = WhyNotPreloadable(program, library)) {
    Say(*reason + ", so it cannot be preloaded: it runs without Tidemark");
  } else if (const auto cause =
                 kind == Library::kWithLibgc ? WhyLibgcStays(program) : std::nullopt) {
    Say(*cause);
  }
  Preload(library);
  if (!options.empty()) setenv("TIDEMARK_OPTIONS", options.c_str(), 1);
  unsetenv("TIDEMARK_OWNER");  // Start a new process family, even inside another run.
}

// A child that was forked a moment ago may not have spoken yet. With `patient`, also gives judged
// processes a few seconds to end, as a daemon or a server that was just told to stop will.
void AwaitDescendants(RunListener& listener, const Roster& roster, const Reporter& reporter,
                      bool patient) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  const auto is_awaited = [&](const Roster::Unchecked& process) {
    return process.running && reporter.Judges(process.program);
  };
  for (int wait_ms = 0;; wait_ms = 10) {
    listener.ServeFor(wait_ms);
    const auto waited = std::chrono::steady_clock::now() - start;
    if (!(roster.ExpectsChildren() && waited < 500ms) &&
        !(patient && waited < 3s && std::ranges::any_of(roster.ListUnchecked(), is_awaited)))
      break;
  }
  listener.Close();
}

// Runs the command, and sums up its reports. Returns the exit status, unless it dies as the command
// did.
int RunAndJudge(const std::vector<std::string>& command, const Options& options, Reporter& reporter,
                bool is_gate) {
  const std::string pattern(options.output[0] != '\0' ? options.output.data() : kDefaultOutput);
  const RunReports files(pattern);
  Roster roster;
  int first_pid = 0;
  RunListener listener(pattern, files.directory(), [&](const RunListener::Message& message) {
    message.kind == RunMessage::kReport ? files.Receive(message, first_pid)
                                        : roster.Receive(message);
  });
  const Ending ending = RunToEnd(command, [&](int child, int descriptor) {
    first_pid = child;
    listener.ServeUntil(descriptor);
  });
  std::signal(SIGPIPE, SIG_IGN);  // A closed standard error must not change the status.
  AwaitDescendants(listener, roster, reporter, /*patient=*/is_gate);
  roster.NoteEnding(ending, command[0]);

  std::vector<Report> reports = files.Collect(ending.pid);
  std::vector<Roster::Unchecked> unchecked = roster.ListUnchecked();
  // Without leak scans, only the first process is expected to leave a report.
  if (options.leaks == Options::Leaks::kOff)
    std::erase_if(unchecked, [&](const auto& process) { return process.pid != ending.pid; });
  files.AddMissing(roster.saved(), ending.pid, reports, unchecked);
  files.AddUnchecked(unchecked, ending.pid, options.max_reports, reports);
  const Findings findings = reporter.AnalyseForSummary(std::move(reports));
  reporter.Summarise(findings);
  const int failure = reporter.ExitStatus(findings, 0);
  // A shell stops its script only if the command has died of the interrupt.
  if (ending.signal != 0 && (failure == 0 || ending.signal == SIGINT)) DieBy(ending.signal);
  return failure != 0 ? failure : ending.exit_status;
}

int Run(const Arguments& arguments) {
  const LibraryOptions library(arguments);
  const Options& options = library.options();
  const std::vector<std::string>& command = arguments.operands();
  if (command.empty()) arguments.RefuseOperands("no command given");
  const std::string suppressions = options.suppressions.data();
  std::error_code ignored;
  if (options.leaks == Options::Leaks::kReclaim &&
      std::filesystem::is_fifo(suppressions, ignored)) {
    throw UsageError(suppressions + " is a pipe, and reclaiming reads it again: use a file");
  }
  Reporter reporter(arguments);
  if (!suppressions.empty() && !arguments.Last(kSuppressionsFlag.name)) {
    reporter.UseSuppressions(suppressions);
  }
  if (arguments.Last(kErrorExitcodeFlag.name) && !options.WantsReports()) {
    throw UsageError("--error-exitcode has nothing to check: add --leaks=report");
  }
  PrepareEnvironment(command[0], library.text(),
                     arguments.IsOn(kLibgcFlag.name) ? Library::kWithLibgc : Library::kPlain);
  if (!options.WantsReports()) Execute(command);

  // Reserve space for the library to overwrite in place, so that it need not replace the host's
  // environment array (see SetVariable).
  const size_t room = std::filesystem::current_path(ignored).string().size() + 32;
  setenv("TIDEMARK_OWNER", std::string(room, '0').c_str(), 1);
  return RunAndJudge(command, options, reporter,
                     arguments.Last(kErrorExitcodeFlag.name).has_value());
}

}  // namespace

Command RunCommand() {
  std::vector<Flag> flags(std::begin(kLibraryFlags), std::end(kLibraryFlags));
  flags.insert(flags.end(), {kLibgcFlag, kErrorExitcodeFlag, kOnlyFlag, kSkipFlag, kDebugDirFlag});
  return {.name = "run",
          .operands = "-- COMMAND...",
          .summary = "Run a program on Tidemark, and sum up its leaks on standard error",
          .flags = flags,
          .examples =
              "  tidemark run -- ./server\n"
              "  tidemark run --libgc -- guile app.scm\n"
              "  tidemark run --leaks=report --interval=10 -- ./server --port=8080\n"
              "  tidemark run --leaks=report --suppressions=known.supp --error-exitcode=23 -- "
              "./tests\n",
          .run = Run,
          .operands_are_a_command = true};
}

}  // namespace tidemark::cli
