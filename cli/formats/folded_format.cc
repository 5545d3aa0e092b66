#include <algorithm>

#include "cli/formats/formats.h"
#include "cli/formats/wording.h"

namespace tidemark::cli {
namespace {

// The format has no escapes.
std::string WithoutSemicolons(std::string text) {
  std::replace(text.begin(), text.end(), ';', ':');
  return text;
}

std::string FoldedStack(const Site& site) {
  std::string stack = site.stack.empty() ? kNoStack : site.cut ? kCutMark : "";
  for (size_t depth = site.stack.size(); depth-- > 0;) {
    if (!stack.empty()) stack += ';';
    stack += WithoutSemicolons(site.stack[depth]->Name());
  }
  return stack;
}

}  // namespace

void PrintFolded(const Findings& findings, const View& view) {
  const Shown shown = view.shown.value_or(Shown::kLost);
  const std::vector<SiteUsage> all = UsageSinceBase(findings, shown);
  const auto sites = ShownUsage(all, view);
  std::map<std::string, uint64_t> bytes_by_stack;
  for (const SiteUsage* usage : sites.shown) {
    uint64_t& bytes = bytes_by_stack[FoldedStack(findings.sites[usage->site])];
    bytes = Plus(bytes, usage->tally.bytes);
  }
  WarnIfNothingToShow(findings, shown);
  std::string text;
  for (const auto& [stack, bytes] : bytes_by_stack) {
    text += stack + " " + std::to_string(bytes) + "\n";
  }
  // The format has no comments either. A stack of no bytes is valid, and is not drawn.
  const LeakVerdict verdict(findings);
  const bool warns = verdict.kind == LeakVerdict::kUnchecked || !verdict.unchecked.empty();
  for (const std::string& remark : RemarksOn(findings, sites.omitted)) {
    text += "[" + WithoutSemicolons(remark) + "] 0\n";
    if (warns) Say(remark);
  }
  Print(text);
}

}  // namespace tidemark::cli
