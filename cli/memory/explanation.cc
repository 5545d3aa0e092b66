#include "cli/memory/explanation.h"

#include <algorithm>
#include <map>
#include <utility>

#include "cli/report/position_index.h"

namespace tidemark::cli {
namespace {

constexpr size_t kTopFindings = 7;
constexpr size_t kTopLeaks = 3;
constexpr size_t kTopGrowths = 2;
constexpr uint64_t kLeastTopShare = 50;  // A finding under 1/50 of the whole explains too little.
constexpr uint64_t kLeastPeakExcess = 1 << 20;

void RankFindings(std::vector<MemoryFinding>& list) {
  std::stable_sort(list.begin(), list.end(), MoreResident);
}

class Explainer {
 public:
  Explainer(const Findings& findings, const MemoryProfile& profile)
      : findings_(findings), profile_(profile), own_frame_(findings.ByOwnFrame()) {}

  void Explain(Explanation& out) {
    out.live = ByOwnFrame(profile_.live, MemoryFinding::kLive);
    out.pinning = ByOwnFrame(profile_.pinning, MemoryFinding::kGaps);
    const HolderIndex index(profile_, own_frame_);
    for (auto* list : {&out.live, &out.pinning}) {
      for (MemoryFinding& each : *list) each.holders = index.SharesOf(own_frame_(each.site()));
    }
    out.mappings = ByOwnFrame(profile_.mappings, MemoryFinding::kMappings);
    for (MemoryFinding& each : out.mappings) {
      if (findings_.sites[each.site()].allocator == Allocator::kThread)
        each.kind = MemoryFinding::kStacks;
    }
    out.managed = ManagedFindings();
    out.peak = PeakFindings();
    const uint64_t heap =
        Plus(profile_.LiveTotal().resident_bytes, BytesOfPart(profile_.parts, "leaked"));
    out.peak_has_passed =
        Minus(profile_.peak.resident_bytes, heap) >= std::max(heap / 4, kLeastPeakExcess);

    std::vector<MemoryFinding> passed;
    if (out.peak_has_passed) passed = PassedPeaks(out);
    std::vector<MemoryFinding> candidates =
        AttachGrowth({&out.live, &out.managed, &out.mappings, &passed});
    for (const auto* list : {&out.live, &out.managed, &out.mappings, &out.pinning, &passed}) {
      for (size_t i = 0; i < list->size(); ++i) {
        if (i < kTopFindings || (*list)[i].growth) candidates.push_back((*list)[i]);
      }
    }
    AddLeaks(candidates);
    out.top = ChooseTop(std::move(candidates));
  }

 private:
  std::vector<MemoryFinding> ByOwnFrame(std::vector<SiteUsage> sites,
                                        MemoryFinding::Kind kind) const {
    JoinSites(sites, MoreResident);
    std::vector<MemoryFinding> groups;
    PositionIndex<size_t> positions;
    for (const SiteUsage& usage : sites) {
      const size_t position = positions.FindOrAdd(own_frame_(usage.site), groups.size());
      if (position == groups.size()) groups.emplace_back().kind = kind;
      groups[position].Add(usage);
      groups[position].sites.push_back(usage);
    }
    RankFindings(groups);
    return groups;
  }

  // Managed blocks often have no stack, so their holder is what tells them apart.
  std::vector<MemoryFinding> ManagedFindings() const {
    std::vector<MemoryFinding> all;
    for (const Holder& holder : profile_.holders) {
      std::map<std::string, std::vector<SiteUsage>> by_field;
      for (const Holder::Piece& piece : holder.pieces) {
        if (piece.managed) by_field[piece.field].push_back(piece);
      }
      for (const auto& [field, sites] : by_field) {
        for (MemoryFinding& each : ByOwnFrame(sites, MemoryFinding::kManaged)) {
          each.holders = {{each, holder.name}};
          each.holders[0].name.field = field;
          all.push_back(std::move(each));
        }
      }
    }
    RankFindings(all);
    return all;
  }

  std::vector<MemoryFinding> PeakFindings() const {
    std::vector<MemoryFinding> all = ByOwnFrame(profile_.peak.sites, MemoryFinding::kPeak);
    for (MemoryFinding& each : all) {
      for (const SiteUsage& usage : each.sites) {
        const auto found = profile_.peak_holders.find(usage.site);
        if (found == profile_.peak_holders.end()) continue;
        const auto same =
            std::find_if(each.holders.begin(), each.holders.end(), [&](const HolderShare& share) {
              return share.name.identity == found->second.identity &&
                     share.name.field == found->second.field;
            });
        if (same == each.holders.end()) {
          each.holders.push_back({usage, found->second});
        } else {
          same->Add(usage);
        }
      }
      std::stable_sort(each.holders.begin(), each.holders.end(), MoreBytes);
    }
    return all;
  }

  // The peak's findings of which less than half is left. The others would repeat the present's.
  std::vector<MemoryFinding> PassedPeaks(const Explanation& out) const {
    std::map<size_t, uint64_t> present;
    for (const MemoryFinding& each : out.live) present[own_frame_(each.site())] = each.tally.bytes;
    for (size_t site : findings_.ranked_sites) {
      uint64_t& bytes = present[own_frame_(site)];
      bytes = Plus(bytes, findings_.sites[site].leaked.bytes);
    }
    std::vector<MemoryFinding> passed;
    for (const MemoryFinding& each : out.peak) {
      if (present[own_frame_(each.site())] < each.tally.bytes / 2) passed.push_back(each);
    }
    return passed;
  }

  // Gives each growth to the largest finding of its own frame. Returns a finding for each growth
  // that has none of its size, because the memory has been freed since.
  std::vector<MemoryFinding> AttachGrowth(
      const std::vector<std::vector<MemoryFinding>*>& lists) const {
    const auto key_of = [&](size_t site) {
      return std::pair(own_frame_(site), MapsMemory(findings_.sites[site].allocator));
    };
    std::map<std::pair<size_t, bool>, Findings::Growth> growths;
    for (const Findings::Growth& growth : findings_.growing) {
      const auto [known, is_new] = growths.try_emplace(key_of(growth.site), growth);
      if (!is_new) known->second.Add(growth);
    }
    std::map<std::pair<size_t, bool>, MemoryFinding*> largest;
    for (std::vector<MemoryFinding>* list : lists) {
      for (MemoryFinding& each : *list) {
        if (!growths.contains(key_of(each.site()))) continue;
        MemoryFinding*& best = largest[key_of(each.site())];
        if (best == nullptr || MoreBytes(each, *best)) best = &each;
      }
    }
    std::vector<MemoryFinding> freed;
    for (const auto& [key, growth] : growths) {
      MemoryFinding* finding = largest[key];
      if (finding == nullptr || finding->tally.bytes < growth.tally.bytes / 4) {
        finding = &freed.emplace_back();
        finding->kind = MemoryFinding::kGrowth;
        finding->Add({growth.tally, growth.tally.bytes});
        finding->sites = {{*finding, growth.site}};
      }
      finding->growth = growth;
      if (finding->holders.empty() && growth.holder.is_known()) {
        finding->holders = {{*finding, growth.holder}};
      }
    }
    return freed;
  }

  // A report says only how much of all the leaked bytes is resident, so each gets that share.
  void AddLeaks(std::vector<MemoryFinding>& candidates) const {
    Tally leaked = findings_.total.leaked;
    for (const auto& [pattern, tally] : findings_.suppressed) leaked += tally;
    const uint64_t resident = BytesOfPart(profile_.parts, "leaked");
    for (size_t i = 0; i < std::min(findings_.groups.size(), kTopFindings); ++i) {
      const Finding& leak = findings_.groups[i];
      MemoryFinding& finding = candidates.emplace_back();
      finding.kind = MemoryFinding::kLeak;
      finding.leak = &leak;
      finding.Add({leak.lost(), Portion(leak.leaked.bytes, resident, leaked.bytes)});
      for (const Finding::Branch& branch : leak.callers) {
        finding.sites.push_back({{branch.lost, 0}, branch.site()});
      }
    }
  }

  std::vector<MemoryFinding> ChooseTop(std::vector<MemoryFinding> candidates) const {
    RankFindings(candidates);
    std::vector<double> rates;
    for (const MemoryFinding& each : candidates) {
      if (each.growth) rates.push_back(each.growth->bytes_per_second);
    }
    std::sort(rates.rbegin(), rates.rend());
    rates.resize(std::min(rates.size(), kTopGrowths));

    std::vector<MemoryFinding> top, others;
    size_t growths = 0;
    for (MemoryFinding& each : candidates) {
      const bool is_worst =
          each.leak != nullptr && std::cmp_less(each.leak - findings_.groups.data(), kTopLeaks);
      const bool is_fastest =
          each.growth && each.growth->bytes_per_second >= rates.back() && ++growths <= kTopGrowths;
      if (is_worst || is_fastest) {
        top.push_back(std::move(each));
      } else if (each.growth || each.resident_bytes > profile_.size() / kLeastTopShare) {
        others.push_back(std::move(each));
      }
    }
    others.resize(std::min(others.size(), kTopFindings - top.size()));
    top.insert(top.end(), others.begin(), others.end());
    RankFindings(top);
    return top;
  }

  const Findings& findings_;
  const MemoryProfile& profile_;
  SiteKey own_frame_;
};

}  // namespace

Explanation::Explanation(const Findings& findings, const MemoryProfile& profile) {
  Explainer(findings, profile).Explain(*this);
}

}  // namespace tidemark::cli
