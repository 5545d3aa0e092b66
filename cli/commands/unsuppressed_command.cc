#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/commands/reporter.h"
#include "cli/report/stack_namer.h"
#include "cli/terminal.h"

namespace tidemark::cli {
namespace {

// The library cannot symbolize, so it runs this command to learn which sites it may reclaim from. A
// site with an unreadable module is not listed, since a pattern might have matched its names.
int ListUnsuppressed(const Arguments& arguments) {
  if (arguments.operands().size() != 1) arguments.RefuseOperands("expected one report file");
  Symbolizer symbolizer(DebugPlaces(arguments));
  const std::optional<std::string> path = arguments.Last(kSuppressionsFlag.name);
  Suppressions from_file = path ? Suppressions::Read(*path) : Suppressions();
  const Report report = ReadStacks(arguments.operands()[0]);
  std::vector<std::string> notes;  // `tidemark report` shows them, and the library would not.
  Suppressions from_program = Suppressions::ParseSkippingBadLines("", report.suppressions, notes);
  StackNamer namer(symbolizer, report);

  std::string ids;
  for (const Report::Site& site : report.sites) {
    const Stack stack = namer.Name(site);
    const bool unreadable = std::any_of(stack.begin(), stack.end(),
                                        [](const Frame* frame) { return frame->unreadable; });
    if (stack.empty() || unreadable) continue;
    if (from_file.Match(stack, site.allocator) || from_program.Match(stack, site.allocator))
      continue;
    ids += std::to_string(site.id) + "\n";
  }
  Print(ids);
  return 0;
}

}  // namespace

Command UnsuppressedCommand() {
  return {.name = "unsuppressed",
          .operands = "FILE",
          .summary = "List the ids of a report's sites that match no suppression",
          .flags = {kSuppressionsFlag, kDebugDirFlag},
          .examples = "  tidemark unsuppressed --suppressions=known.supp tidemark.4242.json\n",
          .run = ListUnsuppressed,
          .hidden = true};
}

}  // namespace tidemark::cli
