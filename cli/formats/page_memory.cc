#include "cli/formats/page_memory.h"

#include <algorithm>

#include "cli/files.h"
#include "cli/formats/memory_wording.h"
#include "cli/formats/wording.h"
#include "cli/memory/holder_tree.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

constexpr size_t kPageMemoryRows =
    30;                                // Findings in a section, holders, and processes with charts.
constexpr size_t kPageHeldNodes = 40;  // In one holder's tree.
constexpr size_t kPageSiteCharts = 12;
constexpr size_t kFlameStacks = 3000;

class PageMemory {
 public:
  PageMemory(const Findings& findings, const View& view, JsonWriter& json,
             const StackWriter& write_stack)
      : findings_(findings), view_(view), json_(json), write_stack_(write_stack) {}

  void Write(const MemoryProfile& memory) {
    json_.Object("memory", [&] {
      const Explanation explanation(findings_, memory);
      const View large = WithMemoryFloor(view_, memory).WithDefaultTop(kPageMemoryRows);
      WriteSplit(memory);
      json_.List("top", explanation.top, [&](const MemoryFinding& each) { WriteFinding(each); });
      json_.List("sections", MemorySections(memory, explanation, large),
                 [&](const MemorySection& section) {
                   json_.Object(kEntry, [&] {
                     json_.String("title", section.title);
                     json_.List("findings", section.list.shown,
                                [&](const MemoryFinding* each) { WriteFinding(*each); });
                     json_.String("omitted", DescribeOmitted(section.list.omitted, "place"));
                   });
                 });
      const std::vector<Holder> holders = HoldersByResidentBytes(memory);
      const auto list = ShownUsage(holders, large);
      json_.List("holders", list.shown, [&](const Holder* holder) { WriteHolder(*holder); });
      json_.String("more_holders", DescribeOmitted(list.omitted, "holder"));
      WriteHistories();
      json_.Object("flames", [&] {
        for (const Shown shown : {Shown::kLive, Shown::kPeak, Shown::kGrowing}) WriteFlame(shown);
      });
      json_.String("opening_flame", kShownNames[static_cast<size_t>(OpeningFlame(explanation))]);
    });
  }

 private:
  static constexpr std::string_view kEntry = JsonWriter::kEntry;

  Shown OpeningFlame(const Explanation& explanation) const {
    if (view_.shown) return *view_.shown;
    if (!findings_.groups.empty()) return Shown::kLost;
    const bool by_peak =
        !explanation.top.empty() && explanation.top[0].kind == MemoryFinding::kPeak;
    return by_peak ? Shown::kPeak : Shown::kLive;
  }

  void WriteSplit(const MemoryProfile& memory) {
    const Table split = SplitTable(findings_, memory);
    json_.String("title", split.title);
    json_.List("parts", split.rows, [&](const Table::Row& row) {
      json_.Object(kEntry, [&] {
        json_.Strings("cells", row);
        json_.Number("bytes", BytesOfPart(memory.parts, row[0]));
      });
    });
  }

  void WriteFinding(const MemoryFinding& finding) {
    const Site& site = findings_.sites[finding.site()];
    json_.Object(kEntry, [&] {
      json_.String("size", ReadableBytes(finding.resident_bytes));
      json_.String("kind", KindName(finding));
      json_.String("origin", Origin(site));
      json_.String("detail", DescribeFinding(findings_, finding));
      json_.String("callers", DescribeCallers(findings_, finding));
      write_stack_(site);
    });
  }

  void WriteHolder(const Holder& holder) {
    json_.Object(kEntry, [&] {
      json_.String("name", DescribeHolder(holder));
      json_.Number("bytes", holder.resident_bytes);
      const auto nodes = TreeOf(holder, findings_.ByOwnFrame(), MoreResident, kPageHeldNodes);
      json_.List("nodes", nodes, [&](const HeldNode& node) {
        json_.Object(kEntry, [&] {
          json_.String("name", DescribeHeld(findings_, node));
          json_.Number("bytes", node.resident_bytes);
          if (node.parent) json_.Number("parent", *node.parent);
          if (!node.field.empty()) json_.String("field", holder.name.name + "." + node.field);
        });
      });
    });
  }

  void WriteHistories() {
    std::vector<const Findings::JudgedProcess*> charted;
    for (const Findings::JudgedProcess& process : findings_.processes) {
      if (process.history.at_ms.size() > 1)
        charted.push_back(&process);  // One scan makes no chart.
    }
    std::stable_sort(charted.begin(), charted.end(), [](const auto* a, const auto* b) {
      return a->memory->size() > b->memory->size();
    });
    charted.resize(std::min(charted.size(), view_.top.value_or(kPageMemoryRows)));
    json_.List("histories", charted, [&](const Findings::JudgedProcess* process) {
      json_.Object(kEntry, [&] { HistoryFields(*process); });
    });
  }

  void HistoryFields(const Findings::JudgedProcess& process) {
    const MemoryHistory& history = process.history;
    json_.String("name", BaseName(process.executable) + ", " + DescribePids({process.pid}));
    json_.Numbers("times", history.at_ms);
    ResidentParts highest;
    for (const auto& [name, bytes] : history.parts)
      highest[name] = *std::max_element(bytes.begin(), bytes.end());
    json_.List("parts", InDisplayOrder(highest), [&](const ResidentPart& part) {
      if (part.bytes == 0) return;
      json_.Object(kEntry, [&] {
        json_.String("name", part.name);
        json_.Numbers("bytes", history.parts.at(part.name));
      });
    });
    std::vector<MemoryHistory::Series> lines = history.sites;
    JoinSeries(lines, findings_.ByOwnFrame());
    const View large = WithMemoryFloor(view_, *process.memory).WithDefaultTop(kPageSiteCharts);
    const auto list = ShortlistOf(lines, large, [](const MemoryHistory::Series& series) {
      return Tally{0, *std::max_element(series.bytes.begin(), series.bytes.end())};
    });
    json_.List("sites", list.shown, [&](const MemoryHistory::Series* series) {
      json_.Object(kEntry, [&] {
        json_.String("origin", Origin(findings_.sites[series->site]));
        json_.String("holder", HeldBy(series->holder));
        json_.Numbers("bytes", series->bytes);
      });
    });
  }

  // Live memory and the peak are drawn by resident bytes, as the findings are ranked.
  void WriteFlame(Shown shown) {
    std::vector<SiteUsage> sites = UsageBySite(findings_, shown);
    std::stable_sort(sites.begin(), sites.end(), MoreResident);
    const auto list = ShownUsage(sites, view_.WithDefaultTop(kFlameStacks));
    const bool resident = shown != Shown::kGrowing;
    json_.Object(kShownNames[static_cast<size_t>(shown)], [&] {
      json_.List("stacks", list.shown, [&](const SiteUsage* usage) {
        json_.Object(kEntry, [&] {
          json_.Number("bytes", resident ? usage->resident_bytes : usage->tally.bytes);
          write_stack_(findings_.sites[usage->site]);
        });
      });
      json_.Number("rest", resident ? list.omitted.resident_bytes : list.omitted.tally.bytes);
    });
  }

  const Findings& findings_;
  const View& view_;
  JsonWriter& json_;
  const StackWriter& write_stack_;
};

}  // namespace

void WritePageMemory(const Findings& findings, const View& view, JsonWriter& json,
                     const StackWriter& write_stack) {
  if (findings.memory) PageMemory(findings, view, json, write_stack).Write(*findings.memory);
}

}  // namespace tidemark::cli
