#include "cli/memory/memory_namer.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "cli/memory/holder_index.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

std::string LabelOfKind(const std::string& kind) {
  if (kind == "pinned") return "pins and references";
  if (kind == "garbage") return "managed garbage";
  if (kind == "ignored") return "ignored blocks";
  return kind;
}

uint64_t LastNonZero(const std::vector<uint64_t>& series) {
  const auto found = std::find_if(series.rbegin(), series.rend(), std::identity());
  return found == series.rend() ? 0 : *found;
}

// No scan sees the peak, so its holders are inferred from a later or earlier scan. That must have
// seen a good part of the site: a few survivors say nothing of who held the rest.
void FindPeakHolders(MemoryProfile& profile, const MemoryHistory& history) {
  const HolderIndex index(profile, std::identity());
  std::map<size_t, const MemoryHistory::Series*> histories;
  for (const MemoryHistory::Series& series : history.sites) histories[series.site] = &series;
  for (const SiteUsage& usage : profile.peak.sites) {
    const uint64_t enough = usage.tally.bytes / 4;
    const std::vector<HolderShare> shares = index.SharesOf(usage.site);
    const auto past = histories.find(usage.site);
    if (!shares.empty() && shares[0].tally.bytes > enough) {
      profile.peak_holders[usage.site] = shares[0].name;
    } else if (past != histories.end() && past->second->holder.is_known() &&
               LastNonZero(past->second->bytes) > enough) {
      profile.peak_holders[usage.site] = past->second->holder;
    }
  }
}

}  // namespace

HolderName MemoryNamer::NameRoot(const Root& root) const {
  if (root.kind == "global") {
    const auto [name, identity] = symbolizer_.NameVariable(report_, root.at);
    return {root.kind, name, "global " + name, identity};
  }
  if (root.kind == "thread") {
    const std::string tid = std::to_string(root.tid), label = "thread " + tid;
    return {root.kind, tid, root.tid == report_.process.pid ? "main " + label : label, label};
  }
  if (root.kind != "mapping") return {root.kind, "", LabelOfKind(root.kind), root.kind};
  if (!root.site) {
    const std::string address = Hexadecimal(root.at.value);
    return {root.kind, address, "mapping " + address, "mapping " + address};
  }
  const Site& site = sites_[merged_[*root.site]];
  const std::string name = site.stack.empty() ? "an unknown site" : site.own_frame()->Name();
  return {root.kind, name, "mappings from " + name, absl::StrCat("site ", site.own_identity())};
}

HolderName MemoryNamer::NameHolder(const std::optional<Roots>& roots) const {
  if (!roots) return {};
  HolderName first = NameRoot(roots->first);
  const HolderName last = NameRoot(roots->last);
  if (first.identity == last.identity) {
    if (first.kind == "global") {
      first.field = symbolizer_.NameField(report_, roots->first.at, roots->last.at);
    }
    return first;
  }
  const auto word = [](const HolderName& each) {
    return each.kind == "global" ? each.name : each.label;
  };
  return {HolderName::kShared, word(first) + " and " + word(last),
          first.label + " and " + last.label, first.identity + "\n" + last.identity};
}

Holder MemoryNamer::NameHolding(const MemoryReport::Holding& holding) const {
  Holder holder;
  holder.name = NameHolder(holding.roots);
  const std::string field = std::exchange(holder.name.field, {});
  for (HeldSite held : holding.sites) {
    held.site = merged_[held.site];
    if (held.via) held.via = merged_[*held.via];
    holder.Add(held);
    holder.pieces.push_back({held, field});
  }
  return holder;
}

MemoryHistory MemoryNamer::NameHistory(const MemoryReport& memory) const {
  MemoryHistory history = {memory.history_ms, memory.part_histories, {}};
  if (history.at_ms.empty()) return history;
  for (const MemoryReport::SiteHistory& each : memory.site_histories) {
    history.sites.push_back({merged_[each.site], each.bytes, NameHolder(each.roots)});
  }
  JoinSeries(history.sites, std::identity());
  return history;
}

MemoryProfile MemoryNamer::NameProfile(const MemoryReport& memory,
                                       const MemoryHistory& history) const {
  MemoryProfile named;
  static_cast<MemoryCounts&>(named) = static_cast<const MemoryCounts&>(memory);
  for (auto* list : {&named.live, &named.mappings, &named.pinning, &named.peak.sites}) {
    for (SiteUsage& usage : *list) usage.site = merged_[usage.site];
  }
  for (const MemoryReport::Holding& holding : memory.holdings) {
    if (!holding.sites.empty()) named.holders.push_back(NameHolding(holding));
  }
  MemoryProfile profile = SumOfProfiles({&named});  // Joins what has come to have one name.
  FindPeakHolders(profile, history);
  return profile;
}

}  // namespace tidemark::cli
