#include "cli/report/forks.h"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

namespace tidemark::cli {
namespace {

// Blocks that one process reports. Only claims with equal subjects can be to the same blocks.
struct ForkClaim {
  std::tuple<uint64_t, size_t, size_t> subject;  // The family comes first.
  const Process* process;
  Tally own, inherited;
  Tally* duplicate;
};

uint64_t FamilyOf(const Process& process) {
  return process.first_pid.value_or(process.forked_from.empty() ? process.pid
                                                                : process.forked_from.back());
}

void SettleSubject(std::span<const ForkClaim> claims) {
  std::map<const Process*, Tally> inherited;
  for (const ForkClaim& claim : claims) {
    if (!claim.inherited.empty()) inherited[claim.process] += claim.inherited;
  }
  if (inherited.empty()) return;
  std::map<uint64_t, Tally> own_by_pid;
  for (const ForkClaim& claim : claims) own_by_pid[claim.process->pid] += claim.own;

  const Process* heir = nullptr;
  Tally counted;
  for (auto [process, unexplained] : inherited) {
    for (uint64_t ancestor : process->forked_from) {
      const auto found = own_by_pid.find(ancestor);
      if (found != own_by_pid.end()) unexplained -= found->second;
    }
    if (!unexplained.Exceeds(counted)) continue;
    heir = process;
    counted = unexplained;
  }
  for (const ForkClaim& claim : claims) {
    const Tally kept = claim.process == heir ? claim.inherited.AtMost(counted) : Tally();
    counted -= kept;
    *claim.duplicate = claim.inherited - kept;
  }
}

void SettleClaims(std::vector<ForkClaim>& claims) {
  std::stable_sort(claims.begin(), claims.end(),
                   [](const ForkClaim& a, const ForkClaim& b) { return a.subject < b.subject; });
  for (auto first = claims.begin(); first != claims.end();) {
    const auto end = std::find_if(
        first, claims.end(), [&](const ForkClaim& next) { return next.subject != first->subject; });
    SettleSubject({&*first, static_cast<size_t>(end - first)});
    first = end;
  }
}

}  // namespace

void MarkForkDuplicates(const std::vector<Findings::JudgedProcess>& processes,
                        std::vector<Contribution>& contributions) {
  if (processes.size() < 2) return;
  std::vector<ForkClaim> losses, links;
  for (size_t i = 0; i < processes.size(); ++i) {
    const Process* process = &processes[i];
    const uint64_t family = FamilyOf(*process);
    for (Contribution::Loss& loss : contributions[i].losses) {
      losses.push_back({{family, loss.site, loss.pattern},
                        process,
                        loss.lost() - loss.inherited,
                        loss.inherited,
                        &loss.duplicate});
    }
    for (Contribution::Link& link : contributions[i].links) {
      const Tally inherited = link.inherited ? link.tally : Tally();
      links.push_back({{family, link.head, link.member},
                       process,
                       link.tally - inherited,
                       inherited,
                       &link.duplicate});
    }
  }
  SettleClaims(losses);
  SettleClaims(links);
}

}  // namespace tidemark::cli
