#include "cli/formats/text_findings.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>

#include "cli/formats/wording.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

constexpr size_t kShortestFoldedRun = 3;

// How much of each entry is shown.
struct EntryRoom {
  size_t call_paths;
  size_t caller_lines;    // In each stack, beneath the own frame.
  size_t members;         // Of a structure, and of the path from a root.
  bool callees;           // Whether any frame that the own frame called is named.
  bool reachable_stacks;  // Whether entries other than leaks have stacks.
};

// From generous to tight. With the last, a finding takes at most 10 lines and a growth 5.
constexpr EntryRoom kEntryRooms[] = {
    {3, 40, 5, true, true}, {3, 8, 5, true, true},   {2, 6, 3, true, true},  {1, 6, 3, true, true},
    {1, 4, 2, false, true}, {1, 3, 1, false, false}, {1, 1, 0, false, false}};

// Whether the frame is less likely than the own frame to be the user's code.
bool IsLibraryBeside(const Frame* frame, const Frame* own) {
  return FindOwnFrame({frame, own}) == 1;
}

class FindingsText {
 public:
  FindingsText(const Findings& findings, const View& view, const Palette& palette, EntryRoom room)
      : findings_(findings), view_(view), palette_(palette), room_(room) {}

  std::string Write(const std::vector<MemorySection>& sections) && {
    const auto leaks = ShownFindings(findings_, view_);
    if (!findings_.groups.empty()) Line("\n", palette_.Strong("Leaks, worst first"));
    for (size_t i = 0; i < leaks.shown.size(); ++i) WriteFinding(i + 1, *leaks.shown[i]);
    WriteOmittedEntries(leaks.omitted, "finding");

    const auto growing = ShownGrowth(findings_.growth_groups, view_);
    if (!findings_.growing.empty()) {
      Line("\n", palette_.Strong("Reachable memory that keeps growing"));
    }
    for (const Findings::Growth* growth : growing.shown) WriteGrowth(*growth);
    WriteOmittedEntries(growing.omitted, "place");

    for (const auto& [title, list] : sections) {
      Line("\n", palette_.Strong(title));
      for (const MemoryFinding* finding : list.shown) WriteMemory(*finding);
      WriteOmittedEntries(list.omitted, "place");
    }
    return std::move(text_);
  }

 private:
  template <typename... Parts>
  void Line(const Parts&... parts) {
    absl::StrAppend(&text_, parts..., "\n");
  }

  void WriteOmittedEntries(const Omitted& omitted, const char* noun) {
    if (omitted.count == 0) return;
    Line("\n  ", DescribeOmitted(omitted, noun), " (see --top and --min-bytes)");
  }

  std::string Title(const Site& site) const { return ColouredOrigin(site, palette_); }

  static std::string Call(const Frame& frame) {
    return absl::StrCat(frame.Name(), frame.Name() == frame.Place() ? "" : "  " + frame.Place(),
                        frame.inlined ? " (inlined)" : "");
  }

  void StackLine(const std::string& text) { Line("        ", palette_.Faint(text)); }
  void FoldLine(size_t frames) { StackLine("... " + Count(frames, "library frame")); }

  void WriteCallees(const Site& site) {
    const size_t count = site.own_position;
    if (view_.details || count <= (room_.callees ? kShortestFoldedRun + 1 : 1)) {
      for (size_t i = 0; i < count; ++i) StackLine(Call(*site.stack[i]));
    } else if (room_.callees) {
      StackLine(Call(*site.stack.front()));
      FoldLine(count - 2);
      StackLine(Call(*site.stack[count - 1]));
    } else {
      FoldLine(count);
    }
  }

  void WriteCallers(const Site& site) {
    const Stack& stack = site.stack;
    size_t next = site.own_position + 1;
    for (size_t lines = 0; next < stack.size() && lines < room_.caller_lines; ++lines) {
      size_t end = next;
      while (!view_.details && end < stack.size() &&
             IsLibraryBeside(stack[end], site.own_frame())) {
        ++end;
      }
      if (end - next < kShortestFoldedRun) {
        StackLine(Call(*stack[next++]));
      } else {
        FoldLine(end - next);
        next = end;
      }
    }
    const std::string cut = site.cut ? std::string(" ") + kCutMark : "";
    if (next < stack.size()) {
      StackLine("... " + Count(stack.size() - next, "more frame") + cut);
    } else if (site.cut) {
      StackLine("..." + cut);
    }
  }

  void WriteStack(const Site& site) {
    if (site.stack.empty()) return;
    WriteCallees(site);
    Line("      > ", Call(*site.own_frame()));
    WriteCallers(site);
  }

  void WriteStructure(const Finding& finding) {
    const auto holds = ShownBranches(finding.holds, room_.members);
    Line("    ", DescribeStructure(finding), holds.shown.empty() ? "." : ":");
    for (const Finding::Branch* branch : holds.shown) {
      Line("      ", Amount(branch->lost), " from ", Title(findings_.sites[branch->site()]));
    }
    if (holds.shown.empty() || holds.omitted.count == 0) return;
    Line("      ", DescribeOmitted(holds.omitted, "place"));
  }

  void WriteFinding(size_t rank, const Finding& finding) {
    Line("\n", absl::StrFormat("#%-2d ", rank), Title(findings_.sites[finding.site()]));
    Line("    ", palette_.Bad(DescribeLosses(finding)), "; ", DescribeHistory(finding),
         findings_.processes.size() > 1 ? "; " + DescribePids(findings_.PidsOf(finding)) : "");
    if (finding.is_structure) WriteStructure(finding);
    const auto callers = ShownBranches(finding.callers, room_.call_paths);
    bool cut_is_shown = false;
    for (const Finding::Branch* branch : callers.shown) {
      if (finding.callers.size() + finding.holds.size() > 1) {
        Line("    ", Amount(branch->lost), " allocated by:");
      }
      WriteStack(findings_.sites[branch->site()]);
      cut_is_shown |= findings_.sites[branch->site()].cut;
    }
    const std::string rest = DescribeOmitted(callers.omitted, "call path");
    if (finding.cut && !cut_is_shown) {
      Line("    ", rest, rest.empty() ? "" : "; ", "also through deeper calls ", kCutMark);
    } else if (!rest.empty()) {
      Line("    ", rest);
    }
  }

  void WriteGrowth(const Findings::Growth& growth) {
    const Site& site = findings_.sites[growth.site];
    const bool marks_title = site.cut && !room_.reachable_stacks;
    Line("\n    ", Title(site), marks_title ? " " : "", marks_title ? kCutMark : "");
    Line("    ", DescribeGrowth(findings_, growth));
    if (growth.holder.is_known()) Line("    ", Capitalised(HeldBy(growth.holder)));
    const size_t shown = std::min(growth.path.size(), room_.members);
    for (size_t i = 0; i < shown; ++i) {
      Line("      -> a block from ", Title(findings_.sites[growth.path[i]]));
    }
    if (shown < growth.path.size()) {
      Line("      -> ", Count(growth.path.size() - shown, "more block"));
    }
    if (!room_.reachable_stacks) return;
    Line("    Allocated by:");
    WriteStack(site);
  }

  void WriteMemory(const MemoryFinding& finding) {
    Line("\n    ", Title(findings_.sites[finding.site()]));
    Line("    ", ReadableBytes(finding.resident_bytes), ": ", DescribeFinding(findings_, finding));
    if (!room_.reachable_stacks) return;
    // A path with under a tenth of the first is not worth its lines.
    const MemoryUsage& first = finding.sites[0];
    const uint64_t floor =
        view_.details ? 0 : std::max(first.resident_bytes, first.tally.bytes) / 10;
    const auto paths = ShownUsage(finding.sites, {.top = room_.call_paths, .min_bytes = floor});
    for (const SiteUsage* path : paths.shown) {
      if (finding.sites.size() > 1) Line("    ", ReadableBytes(path->resident_bytes), " through:");
      WriteStack(findings_.sites[path->site]);
    }
    if (paths.omitted.count != 0) Line("    ", DescribeOmitted(paths.omitted, "call path"));
  }

  const Findings& findings_;
  const View& view_;
  const Palette& palette_;
  EntryRoom room_;
  std::string text_;
};

}  // namespace

std::string ColouredOrigin(const Site& site, const Palette& palette) {
  const Frame* frame = site.own_frame();
  if (frame == nullptr || frame->Name() == frame->Place()) return palette.Place(Origin(site));
  return palette.Strong(frame->Name()) + " at " + palette.Place(frame->Place());
}

std::string FormatFindings(const Findings& findings, const std::vector<MemorySection>& sections,
                           const View& view, const Palette& palette, size_t max_lines) {
  if (view.details) {
    const EntryRoom ample = {view.limit(), SIZE_MAX, view.limit(), true, true};
    return FindingsText(findings, view, palette, ample).Write(sections);
  }
  std::string text;
  for (const EntryRoom& room : kEntryRooms) {
    text = FindingsText(findings, view, palette, room).Write(sections);
    if (std::cmp_less_equal(std::count(text.begin(), text.end(), '\n'), max_lines)) break;
  }
  return text;
}

}  // namespace tidemark::cli
