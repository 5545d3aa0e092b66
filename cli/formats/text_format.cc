#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "cli/formats/formats.h"
#include "cli/formats/memory_wording.h"
#include "cli/formats/tables.h"
#include "cli/formats/text_findings.h"
#include "cli/formats/text_memory.h"
#include "cli/formats/wording.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

constexpr size_t kTextTop = 10;
constexpr size_t kMaxTextLines = 300;
constexpr size_t kSummaryFindings = 5;

std::string FormatRow(const Table& table, const Table::Row& row,
                      const std::vector<size_t>& widths) {
  std::string line;
  for (size_t i = 0; i < row.size(); ++i) {
    const std::string padding(widths[i] - row[i].size(), ' ');
    line += "  " + (table.alignments[i] == '<' ? row[i] + padding : padding + row[i]);
  }
  return line.erase(line.find_last_not_of(' ') + 1);
}

std::string FormatTable(const Table& table, const Palette& palette) {
  if (table.empty()) return "";
  std::vector<size_t> widths(table.alignments.size());
  const auto widen = [&](const Table::Row& row) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  };
  widen(table.headings);
  std::for_each(table.rows.begin(), table.rows.end(), widen);

  std::string text = "\n" + palette.Strong(table.title) + "\n";
  if (!table.remark.empty()) text += "  " + palette.Faint(table.remark) + "\n";
  if (!table.headings.empty())
    text += palette.Faint(FormatRow(table, table.headings, widths)) + "\n";
  for (const Table::Row& row : table.rows) text += FormatRow(table, row, widths) + "\n";
  if (!table.omitted.empty()) text += "  " + table.omitted + "\n";
  return text;
}

// The lines that open both the text and the summary.
std::string FormatOpening(const Findings& findings, const LeakVerdict& verdict,
                          const Palette& palette, const char* prefix) {
  const std::string sentence = DescribeVerdict(findings, verdict);
  std::string text = absl::StrCat(
      prefix, verdict.kind == LeakVerdict::kClean ? palette.Good(sentence) : palette.Bad(sentence),
      "\n");
  for (const auto& [label, value, detail] : TotalsOf(findings)) {
    absl::StrAppend(&text, prefix, label, ": ", value, " ", detail, "\n");
  }
  if (findings.processes_left_out != 0) {
    absl::StrAppend(&text, prefix, DescribeLeftOut(findings), "\n");
  }
  return text;
}

size_t LinesOf(const std::string& text) { return std::count(text.begin(), text.end(), '\n'); }

// Has `top` entries in each list. `explanation` is set if the findings have a memory profile.
std::string FormatText(const Findings& findings, const std::optional<Explanation>& explanation,
                       const View& asked, size_t top) {
  View view = asked;
  view.top = top;
  const Palette palette(STDOUT_FILENO);
  const LeakVerdict verdict(findings);
  std::string before = FormatOpening(findings, verdict, palette, "") +
                       FormatTable(UncheckedTable(verdict, view), palette);
  std::string after;
  std::vector<MemorySection> sections;
  if (findings.memory && explanation) {
    const MemoryProfile& memory = *findings.memory;
    View large = WithMemoryFloor(asked, memory);
    large.top = top;
    before += FormatTable(SplitTable(findings, memory), palette);
    before += FormatTable(LiveChangesTable(findings, view), palette);
    before += FormatTopFindings(findings, *explanation, palette);
    sections = MemorySections(memory, *explanation, large);
    after += FormatTable(HoldersTable(findings, memory, large), palette);
  }
  for (const Table& table : StatisticsTables(findings, view)) after += FormatTable(table, palette);
  if (view.details) {
    for (const Table& table : DetailTables(findings, view)) after += FormatTable(table, palette);
  }
  after += FormatTable(NotesTable(findings, view), palette);

  // The tables have a bounded length, and the findings get the lines that are left.
  const size_t room =
      top > kTextTop ? SIZE_MAX : Minus(kMaxTextLines, LinesOf(before) + LinesOf(after));
  return before + FormatFindings(findings, sections, view, palette, room) + after;
}

}  // namespace

void PrintText(const Findings& findings, const View& view) {
  std::optional<Explanation> explanation;
  if (findings.memory) explanation.emplace(findings, *findings.memory);
  size_t top = view.top.value_or(kTextTop);
  const bool is_limited = !view.details && top <= kTextTop;
  std::string text = FormatText(findings, explanation, view, top);
  // If even the shortest entries do not fit, each list gets fewer.
  while (is_limited && top > 1 && LinesOf(text) > kMaxTextLines) {
    text = FormatText(findings, explanation, view, --top);
  }
  Print(text);
}

std::string FormatSummary(const Findings& findings, const View& view, const Palette& palette) {
  const char* prefix = "tidemark: ";
  const LeakVerdict verdict(findings);
  std::string text = FormatOpening(findings, verdict, palette, prefix);
  const auto line = [&](const auto&... parts) { absl::StrAppend(&text, prefix, parts..., "\n"); };
  const auto list = [&](const char* label, const Table& table) {
    for (const Table::Row& row : table.rows) line(label, row[0]);
    if (!table.omitted.empty()) line("  ", table.omitted);
  };

  const auto leaks = ShownFindings(findings, view.WithDefaultTop(kSummaryFindings));
  for (const Finding* finding : leaks.shown) {
    line("  ", Amount(finding->lost()), " from ",
         MarkedOrigin(findings.sites[finding->site()], finding->cut));
  }
  if (leaks.omitted.count != 0) line("  ", DescribeOmitted(leaks.omitted, "finding"));
  list("Not checked: ", UncheckedTable(verdict, view.WithDefaultTop(kTextTop)));
  if (!findings.growth_groups.empty()) {
    const Findings::Growth& fastest = findings.growth_groups[0];
    const std::string origin = Origin(findings.sites[fastest.site]);
    const std::string holder = fastest.holder.is_known() ? ", " + HeldBy(fastest.holder) : "";
    if (fastest.stopped()) {
      line("Reachable, and no longer growing: ", Count(findings.growing.size(), "site"),
           ", such as ", origin, holder, ": ", DescribeGrowth(findings, fastest));
    } else {
      const auto sites =
          std::count_if(findings.growing.begin(), findings.growing.end(),
                        [](const Findings::Growth& each) { return !each.stopped(); });
      line("Reachable but growing: ", Count(sites, "site"), ", up to ",
           Rate(fastest.bytes_per_second), " from ", origin, holder);
    }
  }
  for (const std::string& each : SummariseMemory(findings)) line(each);
  const auto hiding = std::count_if(findings.sites.begin(), findings.sites.end(),
                                    [](const Site& site) { return site.hides_pointers; });
  if (hiding != 0) line("Hiding pointers, so not counted: ", Count(hiding, "site"));
  list("Note: ", NotesTable(findings, view.WithDefaultTop(kTextTop)));
  return text;
}

}  // namespace tidemark::cli
