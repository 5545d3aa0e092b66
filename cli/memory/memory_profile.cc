#include "cli/memory/memory_profile.h"

#include <algorithm>
#include <utility>

#include "cli/report/position_index.h"

namespace tidemark::cli {
namespace {

// Any two of a program's thousands of roots may share something.
constexpr size_t kMaxSharedHolders = 8;

template <typename Entry>
void AppendAll(std::vector<Entry>& list, const std::vector<Entry>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

void AddToHolder(Holder& total, const Holder& more) {
  total.Add(more);
  AppendAll(total.pieces, more.pieces);
}

std::vector<Holder> JoinHolders(const std::vector<const MemoryProfile*>& profiles) {
  std::vector<Holder> holders;
  std::map<std::string, size_t> positions;
  for (const MemoryProfile* profile : profiles) {
    for (const Holder& holder : profile->holders) {
      const auto [known, is_new] = positions.try_emplace(holder.name.identity, holders.size());
      if (is_new) holders.emplace_back().name = holder.name;
      AddToHolder(holders[known->second], holder);
    }
  }
  std::stable_sort(holders.begin(), holders.end(), MoreBytes);
  return holders;
}

// Keeps the largest shared holders, and makes the other shared ones into one.
std::vector<Holder> FoldSharedHolders(std::vector<Holder> holders) {
  Holder rest;
  rest.name = {HolderName::kShared, "various roots", "various roots", "various roots"};
  std::vector<Holder> kept;
  size_t shared = 0;
  for (Holder& holder : holders) {
    if (holder.name.identity == rest.name.identity ||
        (holder.name.is_shared() && ++shared > kMaxSharedHolders)) {
      AddToHolder(rest, holder);
    } else {
      kept.push_back(std::move(holder));
    }
  }
  if (!rest.pieces.empty()) kept.push_back(std::move(rest));
  std::stable_sort(kept.begin(), kept.end(), MoreBytes);
  return kept;
}

}  // namespace

MemoryUsage MemoryProfile::LiveTotal() const {
  MemoryUsage total;
  for (const SiteUsage& usage : live) total.Add(usage);
  return total;
}

void JoinSites(std::vector<SiteUsage>& list,
               bool (*order)(const MemoryUsage&, const MemoryUsage&)) {
  PositionIndex<size_t> positions;
  for (const SiteUsage& usage : std::exchange(list, {})) {
    const size_t position = positions.FindOrAdd(usage.site, list.size());
    if (position == list.size()) list.emplace_back().site = usage.site;
    list[position].Add(usage);
  }
  std::stable_sort(list.begin(), list.end(), order);
}

void JoinSeries(std::vector<MemoryHistory::Series>& list, const SiteKey& key) {
  const auto higher = [](const MemoryHistory::Series& a, const MemoryHistory::Series& b) {
    return *std::max_element(a.bytes.begin(), a.bytes.end()) >
           *std::max_element(b.bytes.begin(), b.bytes.end());
  };
  std::stable_sort(list.begin(), list.end(), higher);
  PositionIndex<size_t> positions;
  for (MemoryHistory::Series& series : std::exchange(list, {})) {
    const size_t position = positions.FindOrAdd(key(series.site), list.size());
    if (position == list.size()) {
      list.push_back(std::move(series));
      continue;
    }
    std::vector<uint64_t>& sum = list[position].bytes;
    std::transform(sum.begin(), sum.end(), series.bytes.begin(), sum.begin(), Plus);
  }
  std::stable_sort(list.begin(), list.end(), higher);
}

MemoryProfile SumOfProfiles(const std::vector<const MemoryProfile*>& profiles) {
  MemoryProfile sum;
  sum.processes = profiles.size();
  uint64_t most_resident = 0, highest_peak = 0;
  for (const MemoryProfile* profile : profiles) {
    if (profile->resident_bytes() >= most_resident) {
      most_resident = profile->resident_bytes();
      sum.at_ms = profile->at_ms;
    }
    if (profile->peak.tally.bytes >= highest_peak) {
      highest_peak = profile->peak.tally.bytes;
      sum.peak.at_ms = profile->peak.at_ms;
    }
    sum.high_water_bytes = Plus(sum.high_water_bytes, profile->high_water_bytes);
    for (const auto& [name, bytes] : profile->parts) sum.parts[name] = Plus(sum.parts[name], bytes);
    sum.peak.Add(profile->peak);
    AppendAll(sum.peak.sites, profile->peak.sites);
    AppendAll(sum.live, profile->live);
    AppendAll(sum.mappings, profile->mappings);
    AppendAll(sum.pinning, profile->pinning);
    sum.peak_holders.insert(profile->peak_holders.begin(), profile->peak_holders.end());
  }
  for (auto* list : {&sum.live, &sum.mappings, &sum.pinning}) JoinSites(*list, MoreResident);
  JoinSites(sum.peak.sites, MoreBytes);
  sum.holders = FoldSharedHolders(JoinHolders(profiles));
  return sum;
}

}  // namespace tidemark::cli
