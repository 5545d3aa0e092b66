#include "profiler/report/ledger.h"

#include <algorithm>

namespace tidemark {

namespace {

void NoteLoss(Ledger::OfSite& site, int64_t now) {
  const Tally lost = site.lost();
  if (lost.blocks == 0) return;
  if (site.first_seen_at == 0) site.first_seen_at = now;
  if (site.first_seen_at == now) site.first_seen_bytes = lost.bytes;
  const bool grew = site.first_seen_at == now || lost.bytes > site.most_lost_bytes;
  if (grew && std::exchange(site.last_seen_at, now) != now) ++site.times_grown;
  site.most_lost_bytes = std::max(site.most_lost_bytes, lost.bytes);
}

void TakeOut(Tally& tally, size_t block_bytes) {
  tally = {tally.blocks - 1, tally.bytes - block_bytes};
}

}  // namespace

void Ledger::RecordLosses(ScanResult& result, int64_t now) {
  lost = result.lost;
  for (OfSite& site : sites) site.leaked = site.inherited_leaked = {};
  for (const auto& found : result.sites) {
    OfSite& site = sites[found.id];
    site.leaked = found.lost;
    site.inherited_leaked = found.inherited;
    NoteLoss(site, now);
  }
  RecordPages(result);
  structures.Swap(result.structures);
}

void Ledger::RecordPages(const ScanResult& result) {
  pages.ForEach([](uint64_t, OfPage& page) { page.leaked_bytes = 0; });
  for (const ScanResult::OfPage& found : result.pages) {
    if (OfPage* page = pages.FindOrAdd(found.address)) page->leaked_bytes = found.lost_bytes;
  }

  shares.ForEach([](uint64_t, Share& share) { share.leaked_bytes = 0; });
  for (const ScanResult::Share& found : result.shares) {
    if (Share* share = shares.FindOrAdd(Share::Key(found.page, found.site)))
      share->leaked_bytes = found.bytes;
  }
  Vector<uint64_t> empty(metadata);
  shares.ForEach([&](uint64_t key, const Share& share) {
    if (share.leaked_bytes + share.reclaimed_bytes == 0) empty.PushBack(key);
  });
  for (const uint64_t key : empty) shares.Erase(key);
}

void Ledger::RecordReclaimed(Range page, PageType type, const Region* region, size_t bytes) {
  OfPage* entry = pages.FindOrAdd(page.start);
  if (entry == nullptr) return;
  *entry = {page.size(), type, region, entry->leaked_bytes - std::min(entry->leaked_bytes, bytes),
            entry->reclaimed_bytes + bytes};
}

void Ledger::RecordReclaimedLeak(const Page& page, Range block, Trailer trailer, int64_t now) {
  reclaimed.Add(trailer.bytes);
  OfSite& site = sites[trailer.site];
  const bool may_add = site.reclaimed.blocks == 0 || shares.size() < ScanResult::Share::kMaxCount;
  site.reclaimed.Add(trailer.bytes);
  if (trailer.inherited) site.inherited_reclaimed.Add(trailer.bytes);
  NoteLoss(site, now);

  const uint64_t key = Share::Key(page.memory.start, trailer.site);
  if (Share* share = may_add ? shares.FindOrAdd(key) : shares.Find(key)) {
    share->leaked_bytes -= std::min(share->leaked_bytes, block.size());
    share->reclaimed_bytes += block.size();
  }
}

void Ledger::RecordReclaimedLoss(const Page& page, Range block, Trailer trailer, int64_t now) {
  if (OfSite* site = sites.Find(trailer.site)) {
    TakeOut(site->leaked, trailer.bytes);
    if (trailer.inherited) TakeOut(site->inherited_leaked, trailer.bytes);
  }
  RecordReclaimed(page.memory, page.type, nullptr, block.size());
  RecordReclaimedLeak(page, block, trailer, now);
}

bool Ledger::HasOwnLosses(const Sites& all_sites) const {
  return std::ranges::any_of(sites, [&](const auto& site) {
    const bool leaked = site.leaked.blocks != site.inherited_leaked.blocks;
    return (leaked && !all_sites.HidesPointers(site.id)) ||
           site.reclaimed.blocks != site.inherited_reclaimed.blocks;
  });
}

void Ledger::EndScan(int64_t scan_started_at, int64_t pause, int64_t now, uint64_t live_bytes) {
  Scan scan{scan_started_at, pause, now - scan_started_at, live_bytes, 0, reclaimed.bytes};
  for (const OfSite& site : sites) {
    scan.heap_bytes += site.leaked.bytes;
    scan.leaked_bytes += site.leaked.bytes;
  }
  if (scans.size() == kScansKept) scans.Erase(scans.begin());
  scans.PushBack(scan);
}

}  // namespace tidemark
