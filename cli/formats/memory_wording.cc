#include "cli/formats/memory_wording.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>

#include "cli/formats/wording.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

constexpr size_t kNamedHolders = 2;
constexpr size_t kCallersWidth = 72;
constexpr uint64_t kLeastListedShare = 500;
constexpr uint64_t kLeastListedBytes = 64 << 10;  // Every process has some smaller ones.

double ShareOf(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string Percent(double share) {
  return share > 0 && share < 0.005 ? "<1%" : absl::StrFormat("%.0f%%", 100 * share);
}

std::string SignedBytes(uint64_t now, uint64_t before) {
  if (now == before) return "0 B";
  return now > before ? "+" + ReadableBytes(now - before) : "-" + ReadableBytes(before - now);
}

std::string DescribeShares(const MemoryFinding& finding) {
  uint64_t held = 0;
  for (const HolderShare& share : finding.holders) held = Plus(held, share.tally.bytes);
  std::vector<std::string> phrases;
  for (const HolderShare& holder : finding.holders) {
    const double share = ShareOf(holder.tally.bytes, std::max(held, finding.tally.bytes));
    if (share >= 0.95) return HeldBy(holder.name);
    if (phrases.size() == kNamedHolders || (!phrases.empty() && share < 0.05)) break;
    phrases.push_back(Percent(share) + " " + HeldBy(holder.name));
  }
  return absl::StrJoin(phrases, ", ");
}

std::string DescribeContents(const Findings& findings, const MemoryFinding& finding) {
  if (finding.kind == MemoryFinding::kGaps)
    return "free, but kept resident by " + Amount(finding.tally);
  const char* noun = NounOf(findings.sites[finding.site()]);
  std::string count =
      Count(finding.tally.blocks, finding.kind == MemoryFinding::kManaged ? "managed block" : noun);
  if (finding.kind == MemoryFinding::kPeak) count += " at the peak";
  if (finding.kind == MemoryFinding::kGrowth) count += ", since freed";
  if (finding.tally.bytes == 0 || ShareOf(finding.resident_bytes, finding.tally.bytes) >= 0.9)
    return count;
  return count + " (" + ReadableBytes(finding.tally.bytes) + " asked for)";
}

}  // namespace

std::string DescribeResident(const MemoryProfile& profile) {
  const uint64_t resident = profile.resident_bytes();
  const std::string text = "Resident memory: " + ReadableBytes(resident);
  if (profile.processes > 1) return text + ", the sum of " + Count(profile.processes, "process");
  const bool was_higher = Minus(profile.high_water_bytes, resident) > resident / 4;
  return text + " at " + ReadableTime(profile.at_ms) +
         (was_higher ? "; it has been " + ReadableBytes(profile.high_water_bytes) : "");
}

Table SplitTable(const Findings& findings, const MemoryProfile& profile) {
  const ResidentParts* base =
      findings.base && findings.base->memory ? &findings.base->memory->parts : nullptr;
  Table table = {DescribeResident(profile), "", {}, base != nullptr ? "<>>><" : "<>><"};
  if (base != nullptr) {
    table.title +=
        "; " + SignedBytes(profile.resident_bytes(), SumOfParts(*base)) + " since the base";
  }
  for (const auto& [name, bytes, meaning] : InDisplayOrder(profile.parts)) {
    const uint64_t before = base != nullptr ? BytesOfPart(*base, name) : 0;
    if (bytes == 0 && before == 0) continue;
    Table::Row row = {name, ReadableBytes(bytes),
                      Percent(ShareOf(bytes, profile.resident_bytes()))};
    if (base != nullptr) row.push_back(SignedBytes(bytes, before));
    row.emplace_back(meaning);
    table.rows.push_back(std::move(row));
  }
  return table;
}

Table LiveChangesTable(const Findings& findings, const View& view) {
  if (!findings.memory || !findings.base || !findings.base->memory) return {};
  const Findings::MemoryChange& change = *findings.base->memory;
  struct Place {
    size_t site;  // The one that grew most, or else shrank most.
    uint64_t more = 0, less = 0;

    Tally net() const { return {0, std::max(more, less) - std::min(more, less)}; }
  };
  std::vector<Place> places;
  std::map<size_t, size_t> positions;  // By own frame.
  for (const auto& [list, side] :
       {std::pair(&change.grew, &Place::more), {&change.shrank, &Place::less}}) {
    for (const SiteUsage& usage : *list) {
      const auto [known, is_new] =
          positions.try_emplace(findings.sites[usage.site].own_identity(), places.size());
      if (is_new) places.push_back({usage.site});
      places[known->second].*side = Plus(places[known->second].*side, usage.tally.bytes);
    }
  }
  std::erase_if(places, [](const Place& place) { return place.net().empty(); });
  std::stable_sort(places.begin(), places.end(),
                   [](const Place& a, const Place& b) { return a.net().Exceeds(b.net()); });

  Table table = {"Live memory since the base: " +
                     SignedBytes(findings.memory->LiveTotal().tally.bytes, change.live.bytes),
                 "",
                 {},
                 "><"};
  const HolderIndex holders(*findings.memory, std::identity());
  const auto list = ShortlistOf(places, view, [](const Place& place) { return place.net(); });
  for (const Place* place : list.shown) {
    const Site& site = findings.sites[place->site];
    const std::vector<HolderShare> shares = holders.SharesOf(place->site);
    table.rows.push_back({SignedBytes(place->more, place->less),
                          Origin(site) + (shares.empty() ? "" : ", " + HeldBy(shares[0].name))});
  }
  table.omitted = DescribeOmitted({list.omitted.count, {}}, "place");
  return table;
}

const char* KindName(const MemoryFinding& finding) {
  constexpr const char* kNames[] = {"live",   "regions", "leaked", "mappings",
                                    "stacks", "gaps",    "peak",   "grew"};
  return finding.leak != nullptr && finding.leak->leaked.empty() ? "lost" : kNames[finding.kind];
}

std::string DescribeFinding(const Findings& findings, const MemoryFinding& finding) {
  if (finding.leak != nullptr)
    return DescribeLosses(*finding.leak) + "; " + DescribeHistory(*finding.leak);
  std::string text = DescribeContents(findings, finding);
  if (!finding.holders.empty()) text += ", " + DescribeShares(finding);
  if (!finding.growth) return text;
  // One line may fill several variables, of which only one grows.
  const HolderName& grows = finding.growth->holder;
  const bool is_another = grows.is_known() && !finding.holders.empty() &&
                          finding.holders[0].name.identity != grows.identity;
  return text + "; " + DescribePace(*finding.growth) + (is_another ? ", " + HeldBy(grows) : "");
}

std::string DescribeCallers(const Findings& findings, const MemoryFinding& finding) {
  const Site& site = findings.sites[finding.site()];
  std::vector<std::string> names;
  size_t width = 0;
  for (size_t i = site.own_position + 1; i < site.stack.size(); ++i) {
    const Frame& frame = *site.stack[i];
    if (frame.function == "main" || frame.function.ends_with("::main")) break;
    if (frame.function.empty() || frame.ownership < site.own_frame()->ownership ||
        frame.function == site.own_frame()->function ||
        std::find(names.begin(), names.end(), frame.function) != names.end()) {
      continue;
    }
    width += frame.function.size() + 3;
    if (width > kCallersWidth && !names.empty()) break;
    names.push_back(frame.function);
  }
  if (names.empty()) return "";
  MemoryUsage own;  // A leak's size also has the blocks that hang from its own.
  for (const SiteUsage& usage : finding.sites) own.Add(usage);
  const bool is_typical = finding.sites[0].tally.bytes >= own.tally.bytes / 2;
  return "called from " + absl::StrJoin(names, " < ") + (is_typical ? "" : ", among others");
}

std::string DescribeHolder(const Holder& holder) {
  return holder.name.is_shared() ? HeldBy(holder.name) : holder.name.label;
}

std::string DescribeHeld(const Findings& findings, const Holder::Piece& piece) {
  const Site& site = findings.sites[piece.site];
  return Count(piece.tally.blocks, piece.managed ? "managed block" : "block") +
         (site.stack.empty() ? "" : " from " + Origin(site));
}

std::vector<Holder> HoldersByResidentBytes(const MemoryProfile& profile) {
  std::vector<Holder> holders = profile.holders;
  std::stable_sort(holders.begin(), holders.end(), MoreResident);
  return holders;
}

std::vector<MemorySection> MemorySections(const MemoryProfile& profile,
                                          const Explanation& explanation, const View& view) {
  std::vector<MemorySection> sections;
  const auto add = [&](const std::string& title, const std::vector<MemoryFinding>& list) {
    MemorySection section = {title, ShownUsage(list, view)};
    if (!section.list.shown.empty()) sections.push_back(std::move(section));
  };
  add("Live memory: " + Amount(profile.LiveTotal().tally), explanation.live);
  if (explanation.peak_has_passed || view.details) {
    add(profile.processes > 1 ? "The sum of the heaps' peaks: " + Amount(profile.peak.tally)
                              : "The heap's peak: " + Amount(profile.peak.tally) + ", at " +
                                    ReadableTime(profile.peak.at_ms),
        explanation.peak);
  }
  add("Mappings and thread stacks", explanation.mappings);
  add("Fragmentation: free memory that surviving blocks keep resident", explanation.pinning);
  return sections;
}

View WithMemoryFloor(const View& asked, const MemoryProfile& profile) {
  View view = asked;
  if (!asked.top && !asked.details && asked.min_bytes == 0) {
    view.min_bytes = std::max(profile.size() / kLeastListedShare, kLeastListedBytes);
  }
  return view;
}

}  // namespace tidemark::cli
