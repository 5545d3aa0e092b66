#include "profiler/report/history.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "profiler/report/turnover.h"

namespace tidemark {

namespace {

constexpr uint64_t kLeastFollowedBytes = 2 * kKiB;

Tally TallyIn(const SiteMap<Tally>& map, SiteId id) {
  const Tally* found = map.Find(id);
  return found != nullptr ? *found : Tally{};
}

}  // namespace

void History::Add(const Scan& scan, Sites& sites) {
  if (count_ == kMaxScans) ThinOut();
  AdmitLargeSites(scan.usage);
  Turnover turnover;
  for (const auto& site : scan.usage) turnover.Add(TallyIn(before_, site.id), site);
  for (const auto& site : before_) {
    if (scan.usage.Find(site.id) == nullptr) turnover.Add(site, {});
  }

  for (OfSite& site : sites_) {
    const Tally now = TallyIn(scan.usage, site.id), before = TallyIn(before_, site.id);
    site.bytes[count_] = now.bytes;
    if (!scan.is_last) site.still_allocates = sites.TakeUse(site.id);
    if (!scan.is_last || now.bytes > before.bytes) {
      site.earlier_tally = std::exchange(site.tally, now);
    } else if (site.earlier_tally.bytes > site.tally.bytes) {
      site.tally = site.earlier_tally;
    }
    // Destructors free so much that the last scan's turnover says nothing.
    if (now.bytes <= before.bytes || scan.is_last || count_ == 0) continue;
    site.gained_bytes += now.bytes - before.bytes;
    site.change_of_similar += turnover.NetChange(now);
    site.net_gained_bytes += static_cast<uint64_t>(turnover.NetShare(now) *
                                                   static_cast<double>(now.bytes - before.bytes));
  }
  times_[count_] = scan.time;
  for (size_t part = 0; part < parts_.size(); ++part) parts_[part][count_] = scan.split.parts[part];
  ++count_;
  has_ended_ = scan.is_last;
  NoteHolders(scan.census, scan.is_last);
  before_.Swap(scan.usage);
}

// Drops the older scan whose neighbours are closest together.
void History::ThinOut() {
  size_t dropped = 1;
  const auto gap_without = [&](size_t scan) { return times_[scan + 1] - times_[scan - 1]; };
  for (size_t scan = 2; scan < count_ - kNewestKept; ++scan) {
    if (gap_without(scan) < gap_without(dropped)) dropped = scan;
  }
  const auto drop = [&](auto& values) {
    std::shift_left(values.begin() + dropped, values.end(), 1);
  };
  drop(times_);
  for (Values& values : parts_) drop(values);
  for (OfSite& site : sites_) drop(site.bytes);
  --count_;
}

// Follows the largest half of kMaxSites. The other half is for those that were large earlier.
void History::AdmitLargeSites(const SiteMap<Tally>& usage) {
  Vector<SiteMap<Tally>::Entry> large(metadata_);
  for (const auto& site : usage) {
    if (site.bytes >= kLeastFollowedBytes) large.PushBack(site);
  }
  const size_t wanted = std::min(large.size(), kMaxSites / 2);
  std::nth_element(large.begin(), large.begin() + wanted, large.end(),
                   [](const auto& a, const auto& b) { return a.bytes > b.bytes; });

  SiteMap<Tally> followed(metadata_);
  for (const OfSite& site : sites_) followed[site.id] = {{}, site.id};
  for (const auto& site : std::span(large.data(), wanted)) {
    if (followed.Find(site.id) != nullptr || !sites_.PushBack({})) continue;
    sites_.back().id = site.id;
    // What it had earlier is unknown, and taken to be level.
    sites_.back().bytes.fill(TallyIn(before_, site.id).bytes);
    sites_.back().tally = site;
  }
  if (sites_.size() <= kMaxSites) return;
  std::nth_element(sites_.begin(), sites_.begin() + kMaxSites, sites_.end(),
                   [&](const OfSite& a, const OfSite& b) { return Largest(a) > Largest(b); });
  sites_.Resize(kMaxSites);
}

uint64_t History::Largest(const OfSite& site) const {
  return std::max(site.tally.bytes, count_ != 0 ? std::ranges::max(Of(site.bytes)) : 0);
}

void History::NoteHolders(const Census& census, bool is_last) {
  struct Best {
    const Census::Holding* holding;
  };
  SiteMap<Best> best(metadata_);
  for (const Census::Holding& holding : census.holdings) {
    if (holding.first == 0 || holding.managed) continue;
    const Census::Holding*& so_far = best[holding.site].holding;
    if (so_far == nullptr || holding.usage.bytes > so_far->usage.bytes) so_far = &holding;
  }
  for (OfSite& site : sites_) {
    const Best* found = best.Find(site.id);
    if (found == nullptr || (is_last && site.bytes[count_ - 1] != site.tally.bytes)) continue;
    const Census::Holding& most = *found->holding;
    site.first_root = census.roots[most.first - 1];
    site.last_root = census.roots[most.last - 1];
    // A path of over 16 sites keeps the first 15 and the one at the root. It ends early if the
    // blocks were first reached from another root.
    site.path_length = 0;
    const Census::Holding* at = &most;
    for (size_t steps = 0; at != nullptr && steps < census.holdings.size(); ++steps) {
      site.path_length = std::min(site.path_length + 1, kMaxPathSites);
      site.path[site.path_length - 1] = at->site;
      const Best* above = best.Find(at->via);
      const auto overlaps = [&](const Census::Holding& other) {
        return other.first <= most.last + 1 && most.first <= other.last + 1;
      };
      at = above != nullptr && overlaps(*above->holding) ? above->holding : nullptr;
    }
  }
}

std::optional<Growth> History::GrowthOf(const OfSite& site) const {
  // Sites that only swing offset a gain at many scans, but not in the sum.
  if (2 * site.net_gained_bytes < site.gained_bytes &&
      std::cmp_less(2 * site.change_of_similar, site.gained_bytes))
    return std::nullopt;
  // A clean exit frees what has grown. A periodic scan may have come in the middle of that.
  size_t count = count_;
  const auto fell = [&](size_t scan) { return site.bytes[scan] < site.bytes[scan - 1]; };
  if (has_ended_ && count > 2 && fell(count - 2) &&
      site.bytes[count - 1] <= site.bytes[count - 2]) {
    count -= 2;
  } else if (has_ended_ && count > 1 && fell(count - 1)) {
    --count;
  }
  return FindGrowth({times().first(count), Of(site.bytes).first(count), site.still_allocates});
}

}  // namespace tidemark
