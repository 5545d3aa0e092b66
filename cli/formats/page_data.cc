#include "cli/formats/page_data.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <unordered_map>

#include "cli/files.h"
#include "cli/formats/memory_wording.h"
#include "cli/formats/page_memory.h"
#include "cli/formats/tables.h"
#include "cli/formats/wording.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

constexpr size_t kPageFindings = 500;
constexpr size_t kPageStacks = 5000;  // Divided evenly among the findings.
constexpr size_t kPageBranches = 50;  // Of each kind, in one finding.
constexpr size_t kPageRows = 50;      // In a table, and processes with charts.
constexpr size_t kPagePrograms = 4;   // In the title.
constexpr size_t kPageScans = 1024;
constexpr size_t kMapPages = 40'000;
constexpr size_t kMapShares = 500'000;

// The page knows a "part": the blocks of one site in one finding. The sites of a finding that do
// not fit are one last part with no stack, so that totals add up and all its pages light.
class PageData {
 public:
  PageData(const Findings& findings, const View& view, JsonWriter& json)
      : findings_(findings), view_(view), json_(json) {}

  void Write() {
    const LeakVerdict verdict(findings_);
    const View rows = view_.WithDefaultTop(kPageRows);
    json_.String("title", Title());
    json_.String("verdict", verdict.name());
    json_.String("verdict_text", DescribeVerdict(findings_, verdict));
    json_.String("left_out", DescribeLeftOut(findings_));
    json_.List("totals", TotalsOf(findings_), [&](const Total& total) {
      json_.Strings(kEntry, std::array{total.label, total.value, total.detail});
    });
    WriteTables("warnings", {UncheckedTable(verdict, rows), NotesTable(findings_, rows)});
    WritePageMemory(findings_, view_, json_, [&](const Site& site) { StackFields(site); });
    WriteTables("changes", {LiveChangesTable(findings_, rows)});
    WriteFindings();
    const auto growing = ShownGrowth(findings_.growth_groups, rows);
    json_.List("growing", growing.shown, [&](const Findings::Growth* each) { WriteGrowth(*each); });
    json_.String("more_growing", DescribeOmitted(growing.omitted, "place"));
    WriteMap();
    WriteScans(rows);
    json_.Numbers("pause_histogram", findings_.cycles.pause_histogram);
    WriteTables("tables", StatisticsTables(findings_, rows));
    json_.List("frames", frames_, [&](const Frame* frame) {
      json_.Strings(kEntry,
                    std::array<std::string, 4>{frame->Name(), frame->Place(), frame->full_name,
                                               frame->inlined ? " (inlined)" : ""});
    });
  }

 private:
  static constexpr std::string_view kEntry = JsonWriter::kEntry;

  std::string Title() const {
    std::set<std::string> distinct;
    for (const Process& process : findings_.processes)
      distinct.insert(BaseName(process.executable));
    std::vector<std::string> names(distinct.begin(), distinct.end());
    if (names.size() > kPagePrograms) {
      names[kPagePrograms] = DescribeOmitted({names.size() - kPagePrograms, {}}, "program");
      names.resize(kPagePrograms + 1);
    }
    return absl::StrJoin(names, ", ");
  }

  void WriteTables(std::string_view key, const std::vector<Table>& tables) {
    json_.List(key, tables, [&](const Table& table) {
      if (table.empty()) return;
      json_.Object(kEntry, [&] {
        json_.String("title", table.title);
        json_.String("remark", table.remark);
        json_.Strings("headings", table.headings);
        json_.String("alignments", table.alignments);
        json_.List("rows", table.rows, [&](const Table::Row& row) { json_.Strings(kEntry, row); });
        json_.String("omitted", table.omitted);
      });
    });
  }

  void StackFields(const Site& site) {
    json_.List("frames", site.stack, [&](const Frame* frame) {
      const auto [known, is_new] = frame_positions_.try_emplace(frame, frames_.size());
      if (is_new) frames_.push_back(frame);
      json_.Number(kEntry, known->second);
    });
    json_.Number("own", site.own_position);
    json_.Boolean("cut", site.cut);
  }

  void WritePart(const Finding::Part& part) {
    const Site& site = findings_.sites[part.site];
    parts_of_sites_.emplace_back(part.site, next_part_);
    json_.Object(kEntry, [&] {
      json_.Number("id", next_part_++);
      json_.Number("bytes", part.lost.bytes);
      json_.String("pids", DescribePids(site.pids));
      StackFields(site);
    });
  }

  // Writes about `stacks` parts, and adds the others to `rest`.
  void WriteBranches(const std::string& key, const std::vector<Finding::Branch>& branches,
                     const char* noun, size_t stacks, std::vector<Finding::Part>& rest) {
    const auto list = ShownBranches(branches, std::min(stacks, kPageBranches));
    json_.List(key, list.shown, [&](const Finding::Branch* branch) {
      const std::span parts(branch->parts);
      const size_t listed = std::min(parts.size(), stacks / list.shown.size());
      json_.Object(kEntry, [&] {
        json_.String("amount", Amount(branch->lost));
        json_.String("origin", Origin(findings_.sites[branch->site()]));
        json_.List("parts", parts.first(listed),
                   [&](const Finding::Part& part) { WritePart(part); });
      });
      for (const Finding::Part& part : parts.subspan(listed)) rest.push_back(part);
    });
    for (size_t i = list.shown.size(); i < branches.size(); ++i) {
      rest.insert(rest.end(), branches[i].parts.begin(), branches[i].parts.end());
    }
    json_.String("more_" + key, DescribeOmitted(list.omitted, noun));
  }

  void WriteFinding(const Finding& finding, size_t stacks) {
    const Frame* own = findings_.sites[finding.site()].own_frame();
    json_.String("name", own != nullptr ? own->Name() : kNoStack);
    json_.String("place", own != nullptr && own->Place() != own->Name() ? own->Place() : "");
    json_.Number("bytes", finding.lost().bytes);
    json_.String("size", ReadableBytes(finding.lost().bytes));
    json_.String("blocks", Count(finding.lost().blocks, "block"));
    json_.String("rate", finding.bytes_per_second > 0 ? Rate(finding.bytes_per_second)
                         : finding.stopped()          ? "stopped"
                                                      : "");
    json_.Boolean("leaked", !finding.leaked.empty());
    json_.String("losses", DescribeLosses(finding) + "; " + DescribeHistory(finding));
    json_.String("pids", DescribePids(findings_.PidsOf(finding)));
    json_.String("structure", DescribeStructure(finding));
    std::vector<Finding::Part> rest;
    WriteBranches("callers", finding.callers, "call path", stacks, rest);
    WriteBranches("holds", finding.holds, "place", stacks, rest);
    if (rest.empty()) return;
    Tally tally;
    for (const Finding::Part& part : rest) {
      tally += part.lost;
      parts_of_sites_.emplace_back(part.site, next_part_);
    }
    json_.Object("rest", [&] {
      json_.Number("id", next_part_++);
      json_.Number("bytes", tally.bytes);
      json_.Number("stacks", rest.size());
    });
  }

  void WriteFindings() {
    const auto list = ShownFindings(findings_, view_.WithDefaultTop(kPageFindings));
    json_.List("findings", list.shown, [&](const Finding* finding) {
      const size_t stacks = std::max<size_t>(kPageStacks / list.shown.size(), 3);
      json_.Object(kEntry, [&] { WriteFinding(*finding, stacks); });
    });
    json_.String("more_findings", DescribeOmitted(list.omitted, "finding"));
    json_.Number("more_findings_bytes", list.omitted.tally.bytes);
    std::sort(parts_of_sites_.begin(), parts_of_sites_.end());
  }

  void WriteGrowth(const Findings::Growth& growth) {
    json_.Object(kEntry, [&] {
      json_.String("origin", Origin(findings_.sites[growth.site]));
      json_.String("amount", DescribeGrowth(findings_, growth));
      json_.String("holder", Capitalised(HeldBy(growth.holder)));
      json_.List("path", growth.path,
                 [&](size_t site) { json_.String(kEntry, Origin(findings_.sites[site])); });
      StackFields(findings_.sites[growth.site]);
    });
  }

  // The one with most bytes on the page comes first.
  std::vector<size_t> PartsOn(const Page& page) const {
    std::map<size_t, uint64_t> bytes;
    for (const Page::Share& share : page.shares) {
      auto entry = std::lower_bound(parts_of_sites_.begin(), parts_of_sites_.end(),
                                    std::pair<size_t, size_t>(share.site, 0));
      for (; entry != parts_of_sites_.end() && entry->first == share.site; ++entry) {
        bytes[entry->second] = Plus(bytes[entry->second], share.lost_bytes());
      }
    }
    std::vector<size_t> parts;
    parts.reserve(bytes.size());
    for (const auto& [part, size] : bytes) parts.push_back(part);
    std::stable_sort(parts.begin(), parts.end(),
                     [&](size_t a, size_t b) { return bytes[a] > bytes[b]; });
    return parts;
  }

  // If there are too many pages, those that lost most are kept, in their first order.
  void WriteMap() {
    std::vector<const Page*> pages;
    pages.reserve(findings_.pages.size());
    for (const Page& page : findings_.pages) pages.push_back(&page);
    std::stable_sort(pages.begin(), pages.end(), [](const Page* a, const Page* b) {
      return a->lost_bytes() > b->lost_bytes();
    });
    std::map<const Page*, std::vector<size_t>> shown;
    Omitted omitted;
    size_t shares = 0;
    for (const Page* page : pages) {
      if (shown.size() < kMapPages && shares < kMapShares) {
        shares += (shown[page] = PartsOn(*page)).size();
      } else {
        omitted.Add({0, page->size});
      }
    }
    json_.List("pages", shown, [&](const auto& entry) {
      const Page& page = *entry.first;
      json_.Object(kEntry, [&] {
        json_.String("address", Hexadecimal(page.address));
        json_.String("type", page.type);
        if (page.region) json_.String("region", *page.region);
        if (page.released) json_.Boolean("released", true);
        json_.Number("pid", page.pid);
        json_.Numbers("bytes", std::array{page.size, page.live_bytes, page.leaked_bytes,
                                          page.reclaimed_bytes, page.uncounted_bytes});
        json_.Numbers("parts", entry.second);
      });
    });
    json_.String("more_pages", DescribeOmitted(omitted, "page"));
  }

  void WriteScans(const View& rows) {
    std::vector<const Process*> scanned;
    for (const Process& process : findings_.processes) {
      if (process.scans.size() > 1) scanned.push_back(&process);  // One scan makes no chart.
    }
    const auto list =
        ShortlistOf(scanned, {.top = rows.top}, [](const Process*) { return Tally(); });
    json_.List("histories", list.shown, [&](const Process* const* entry) {
      const Process& process = **entry;
      json_.Object(kEntry, [&] {
        json_.String("name", BaseName(process.executable) + ", " + DescribePids({process.pid}));
        const auto latest =
            std::span(process.scans).last(std::min(process.scans.size(), kPageScans));
        json_.List("scans", latest, [&](const Scan& scan) {
          json_.Numbers(kEntry, std::array{scan.at_ms, scan.pause_us, scan.heap_bytes,
                                           scan.leaked_bytes, scan.reclaimed_bytes});
        });
      });
    });
    json_.String("more_histories", DescribeOmitted(list.omitted, "process"));
  }

  const Findings& findings_;
  const View& view_;
  JsonWriter& json_;
  size_t next_part_ = 0;
  std::vector<std::pair<size_t, size_t>> parts_of_sites_;  // Pairs of a site and a part.
  std::vector<const Frame*> frames_;
  std::unordered_map<const Frame*, size_t> frame_positions_;
};

}  // namespace

void WritePageData(const Findings& findings, const View& view, JsonWriter& json) {
  json.Document([&] { PageData(findings, view, json).Write(); });
}

}  // namespace tidemark::cli
