#include "cli/report/grouping.h"

#include <algorithm>
#include <utility>

#include "cli/report/stack_index.h"

namespace tidemark::cli {
namespace {

template <typename Row>
void SortByLost(std::vector<Row>& rows) {
  if (rows.size() < 2) return;  // The usual case, and stable_sort would allocate.
  std::stable_sort(rows.begin(), rows.end(),
                   [](const Row& a, const Row& b) { return a.lost.Exceeds(b.lost); });
}

// Hands out each site's losses once: first to the structures that hold them, and the rest to the
// finding of the site's own frame.
class LossGrouper {
 public:
  explicit LossGrouper(const Findings& findings)
      : findings_(findings), unclaimed_(findings.sites.begin(), findings.sites.end()) {}

  std::vector<Finding> Group() && {
    for (const auto& [head, structure] : findings_.structures) AddStructure(head, structure);
    for (size_t site : findings_.ranked_sites) AddRest(site);
    for (Finding& group : groups_) {
      for (std::vector<Finding::Branch>* branches : {&group.callers, &group.holds}) {
        for (Finding::Branch& branch : *branches) SortByLost(branch.parts);
        SortByLost(*branches);
      }
    }
    std::stable_sort(groups_.begin(), groups_.end(),
                     [](const Finding& a, const Finding& b) { return a.lost().Exceeds(b.lost()); });
    return std::move(groups_);
  }

 private:
  Finding& GroupOf(const Site& site) {
    const size_t position = group_positions_.FindOrAdd(site.own_identity(), groups_.size());
    return position == groups_.size() ? groups_.emplace_back() : groups_[position];
  }

  // A site may be a member of one structure and the head of another. Its heads stay with it.
  Tally HeadsAt(size_t site) const {
    const auto found = findings_.structures.find(site);
    if (found == findings_.structures.end()) return {};
    return found->second.heads.AtMost(findings_.sites[site].lost());
  }

  // `position` may be one past the end of `branches`.
  static void AddPart(Finding& group, std::vector<Finding::Branch>& branches, size_t position,
                      size_t site, const Losses& losses) {
    if (position == branches.size()) branches.emplace_back();
    branches[position].lost += losses.lost();
    branches[position].parts.push_back({site, losses.lost()});
    group.Add(losses);
  }

  void AddStructure(size_t head, const Findings::Structure& structure) {
    if (HeadsAt(head).empty()) return;
    const size_t own = findings_.sites[head].own_identity();
    Finding& group = GroupOf(findings_.sites[head]);
    group.is_structure = true;
    group.is_cycle |= structure.cycle;
    for (const auto& [member, tally] : structure.members) {
      const size_t other = findings_.sites[member].own_identity();
      const Tally amount = tally.AtMost(unclaimed_[member].lost() - HeadsAt(member));
      if (other == own || amount.empty()) continue;
      const auto known = held_positions_.try_emplace({own, other}, group.holds.size()).first;
      AddPart(group, group.holds, known->second, member, unclaimed_[member].SplitOff(amount));
    }
  }

  void AddRest(size_t position) {
    if (unclaimed_[position].lost().empty()) return;
    const Site& site = findings_.sites[position];
    Finding& group = GroupOf(site);
    group.cut |= site.cut;
    const FrameSpan callers = FrameSpan(site.stack).subspan(site.own_position);
    const size_t branch = caller_positions_.FindOrAdd(callers, group.callers.size());
    AddPart(group, group.callers, branch, position, unclaimed_[position]);
  }

  const Findings& findings_;
  std::vector<Losses> unclaimed_;  // For each site.
  std::vector<Finding> groups_;
  PositionIndex<size_t> group_positions_;                       // By own frame.
  StackIndex caller_positions_;                                 // By own frame and its callers.
  std::map<std::pair<size_t, size_t>, size_t> held_positions_;  // By the two own frames.
};

}  // namespace

std::vector<Finding> GroupLosses(const Findings& findings) { return LossGrouper(findings).Group(); }

std::vector<Findings::Growth> GroupGrowth(const Findings& findings) {
  std::vector<Findings::Growth> groups;
  std::map<std::pair<size_t, std::string>, size_t> positions;
  for (const Findings::Growth& growth : findings.growing) {
    const auto [known, is_new] = positions.try_emplace(
        {findings.sites[growth.site].own_identity(), growth.holder.LabelWithField()},
        groups.size());
    if (is_new) {
      // A container's nodes and buckets all come from one line, which is worth naming only once.
      std::vector<size_t>& path = groups.emplace_back(growth).path;
      const auto same_line = [&](size_t a, size_t b) {
        return findings.sites[a].own_identity() == findings.sites[b].own_identity();
      };
      path.erase(std::unique(path.begin(), path.end(), same_line), path.end());
    } else {
      groups[known->second].Add(growth);
    }
  }
  std::stable_sort(groups.begin(), groups.end(), Findings::Growth::Precedes);
  return groups;
}

}  // namespace tidemark::cli
