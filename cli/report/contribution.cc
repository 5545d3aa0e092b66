#include "cli/report/contribution.h"

#include <utility>

#include "cli/report/pace.h"
#include "cli/report/page_shares.h"

namespace tidemark::cli {
namespace {

Contribution::Loss LossOf(const Report::Site& site, const Process& process) {
  Contribution::Loss loss;
  if (!site.hides_pointers) loss.leaked = site.leaked;
  loss.reclaimed = site.reclaimed;
  loss.inherited = site.inherited.AtMost(loss.lost());
  loss.first_seen_ms = site.first_seen_ms;
  loss.last_seen_ms = site.last_seen_ms;
  loss.bytes_per_second = BytesPerSecond(site);
  loss.quiet_after_unix_ms = QuietAfterUnixMs(site, process);
  return loss;
}

// Removes from `loss` the blocks that hang from a structure's heads. If the heads are from before
// the fork, so are those blocks, as far as the site has any.
Contribution::Loss SplitOffMember(Contribution::Loss& loss, Tally amount, bool inherited) {
  const Tally own = loss.lost() - loss.inherited;
  Contribution::Loss part = loss;
  static_cast<Losses&>(part) = loss.SplitOff(amount.AtMost(loss.leaked));
  part.inherited = inherited ? part.lost().AtMost(loss.inherited) : part.lost() - own;
  loss.inherited -= part.inherited;
  return part;
}

}  // namespace

Contribution::Contribution(Report& report, const std::vector<size_t>& merged,
                           const std::vector<PatternId>& patterns)
    : pages(std::move(report.pages)) {
  losses.reserve(report.sites.size());
  for (size_t i = 0; i < report.sites.size(); ++i) {
    Loss& loss = losses.emplace_back(LossOf(report.sites[i], report.process));
    loss.site = merged[i];
    loss.pattern = patterns[i];
  }
  for (const Report::Structure& structure : report.structures) {
    const PatternId pattern = patterns[structure.site];
    const auto add_link = [&](size_t member, Tally tally) {
      links.push_back(
          {merged[structure.site], member, tally, structure.cycle, structure.inherited, {}});
    };
    if (pattern == kNoPattern) add_link(Link::kHeads, structure.heads);
    for (const Report::Member& member : structure.members) {
      if (patterns[member.site] != kNoPattern) continue;
      if (pattern == kNoPattern) {
        add_link(merged[member.site], member.tally);
        continue;
      }
      // As in LeakSanitizer, blocks that a suppressed block holds are suppressed too.
      Loss held = SplitOffMember(losses[member.site], member.tally, structure.inherited);
      held.pattern = pattern;
      losses.push_back(held);
    }
  }
  std::erase_if(losses, [](const Loss& loss) { return loss.lost().empty(); });
  for (Page& page : pages) MergeShares(page, merged);
}

}  // namespace tidemark::cli
