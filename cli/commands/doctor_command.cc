#include <absl/strings/str_format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>

#include "base/doubt.h"
#include "cli/commands/commands.h"
#include "cli/commands/kernel_probes.h"
#include "cli/commands/preload.h"
#include "cli/error.h"
#include "cli/terminal.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

std::string Row(const char* label, const std::string& text) {
  return absl::StrFormat("%-10s%s\n", label, text);
}

std::string Verdict(const Obstacle& obstacle, const char* otherwise) {
  const Palette palette(STDOUT_FILENO);
  return obstacle ? palette.Bad("no") + "   " + *obstacle : palette.Good("yes") + "  " + otherwise;
}

std::string Installation() {
  utsname system;
  uname(&system);
  std::string library;
  try {
    library = FindLibrary();
  } catch (const std::exception& error) {
    library = error.what();
  }
  return Row("kernel", absl::StrFormat("%s %s", system.release, system.machine)) +
         Row("library", Printable(library));
}

std::string ContainerAdvice() {
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  return absl::StrFormat(
      "\nFor shorter pauses in a container, copy %s to its host,\n"
      "and start it with --security-opt seccomp=seccomp.json. That profile allows userfaultfd.\n",
      Printable(prefix / "share/tidemark/seccomp.json"));
}

int Examine(const Arguments& arguments) {
  if (!arguments.operands().empty()) arguments.RefuseOperands("expected no operands");
  const Obstacle no_proc = ProbeProcFiles();
  const Obstacle no_tracking = no_proc ? no_proc : ProbeWriteTracking();
  const Obstacle no_snapshot = no_proc ? no_proc : ProbeSnapshot();

  std::string text = Installation() + "\nWays of marking:\n";
  text += Row("tracked", Verdict(no_tracking, "userfaultfd and PAGEMAP_SCAN report written pages"));
  text +=
      Row("snapshot", Verdict(no_snapshot, "a clone with no exit signal can mark a frozen copy"));
  text += Row("stopped", Verdict(no_proc, "/proc shows the threads and the mappings"));
  if (no_proc) {
    text += "\nWithout /proc, malloc works, but nothing is scanned or reclaimed.\n";
  } else {
    const char* without_tracking = no_snapshot ? "stopped" : "snapshot";
    absl::StrAppendFormat(&text, "\nManaged cycles use %s marking. Leak scans use %s marking.\n",
                          no_tracking ? without_tracking : "tracked", without_tracking);
    if (no_snapshot) text += "Stopped marking pauses the program until the whole heap is marked.\n";
    if (no_tracking == Doubt(Doubt::kUserfaultfdDenied).why() ||
        no_tracking == Doubt(Doubt::kNoUserfaultfd).why())
      text += ContainerAdvice();
  }
  Print(text);
  return no_proc ? Error::kFailure : 0;
}

}  // namespace

Command DoctorCommand() {
  return {.name = "doctor",
          .operands = "",
          .summary = "Say which ways of marking this machine allows, and why",
          .flags = {},
          .examples =
              "  tidemark doctor\n"
              "  docker exec CONTAINER tidemark doctor\n",
          .run = Examine};
}

}  // namespace tidemark::cli
