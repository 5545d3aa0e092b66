#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/commands/reporter.h"
#include "cli/report/stack_namer.h"
#include "cli/terminal.h"

namespace tidemark::cli {
namespace {

// The library cannot symbolize, so it runs this command to learn which sites are suppressed. A site
// that matches nothing but has an unreadable module gets no answer, since a pattern might have
// matched its names.
int MatchSites(const Arguments& arguments) {
  if (arguments.operands().size() != 1) arguments.RefuseOperands("expected one report file");
  Symbolizer symbolizer(DebugPlaces(arguments));
  const std::optional<std::string> path = arguments.Last(kSuppressionsFlag.name);
  Suppressions from_file = path ? Suppressions::Read(*path) : Suppressions();
  const Report report = ReadStacks(arguments.operands()[0]);
  std::vector<std::string> notes;  // `tidemark report` shows them, and the library would not.
  Suppressions from_program = Suppressions::ParseSkippingBadLines("", report.suppressions, notes);
  StackNamer namer(symbolizer, report);

  std::string answers;
  for (const Report::Site& site : report.sites) {
    const Stack stack = namer.Name(site);
    const bool unreadable = std::any_of(stack.begin(), stack.end(),
                                        [](const Frame* frame) { return frame->unreadable; });
    const bool matches =
        from_file.Match(stack, site.allocator) || from_program.Match(stack, site.allocator);
    if (matches || (!stack.empty() && !unreadable))
      answers += std::to_string(site.id) + (matches ? " yes\n" : " no\n");
  }
  Print(answers);
  return 0;
}

}  // namespace

Command MatchCommand() {
  return {
      .name = "match-suppressions",
      .operands = "FILE",
      .summary = "Say for each site of a report whether a suppression matches it",
      .flags = {kSuppressionsFlag, kDebugDirFlag},
      .examples = "  tidemark match-suppressions --suppressions=known.supp tidemark.4242.json\n",
      .run = MatchSites,
      .hidden = true};
}

}  // namespace tidemark::cli
