#include "cli/report/comparison.h"

#include <algorithm>
#include <set>
#include <utility>

#include "cli/files.h"
#include "cli/memory/memory_change.h"
#include "cli/report/page_shares.h"
#include "cli/report/stack_index.h"

namespace tidemark::cli {
namespace {

// What `losses` has beyond `other`. A block that is leaked in one and reclaimed in the other is the
// same loss, so the totals are compared.
Losses Excess(Losses losses, const Losses& other) {
  const Tally excess = losses.lost() - other.lost();
  losses.reclaimed = (losses.reclaimed - other.reclaimed).AtMost(excess);
  losses.leaked = excess - losses.reclaimed;
  return losses;
}

Losses AsLosses(const Page::Share& share) {
  return {.leaked = {0, share.leaked_bytes}, .reclaimed = {0, share.reclaimed_bytes}};
}

uint64_t GarbageBytes(const Page& page) {
  uint64_t bytes = page.reclaimed_bytes;
  for (const Page::Share& share : page.shares) bytes = Minus(bytes, share.reclaimed_bytes);
  return bytes;
}

class BaseSubtraction {
 public:
  BaseSubtraction(Findings& findings, const Findings& earlier)
      : findings_(findings),
        earlier_(earlier),
        whole_losses_(findings.sites.begin(), findings.sites.end()),
        current_site_(earlier.sites.size(), SIZE_MAX) {}

  // Returns the sites that shrank.
  std::vector<Site> SubtractSites() {
    StackIndex positions;
    for (size_t i = 0; i < findings_.sites.size(); ++i) {
      positions.FindOrAdd(findings_.sites[i].stack, i);
    }
    std::vector<Site> shrunk;
    for (size_t i : earlier_.ranked_sites) {
      const Site& before = earlier_.sites[i];
      const std::optional<size_t> position = positions.Find(before.stack);
      if (position) current_site_[i] = *position;
      Losses gone;
      Losses& now = position ? findings_.sites[*position] : gone;
      if (const Losses less = Excess(before, now); !less.lost().empty()) {
        static_cast<Losses&>(shrunk.emplace_back(before)) = less;
      }
      now = Excess(now, before);
    }
    std::stable_sort(shrunk.begin(), shrunk.end(),
                     [](const Site& a, const Site& b) { return a.lost().Exceeds(b.lost()); });
    return shrunk;
  }

  // The pages of a process that the base has too are compared one by one.
  void SubtractPages() {
    std::set<std::pair<uint64_t, uint64_t>> earlier_processes;
    for (const Process& process : earlier_.processes) {
      earlier_processes.emplace(process.pid, process.started_unix_ms);
    }
    std::set<uint64_t> common_pids;
    for (const Process& process : findings_.processes) {
      if (earlier_processes.contains({process.pid, process.started_unix_ms})) {
        common_pids.insert(process.pid);
      }
    }
    std::map<std::pair<uint64_t, uint64_t>, const Page*> earlier_pages;
    for (const Page& page : earlier_.pages) earlier_pages[{page.pid, page.address}] = &page;
    const Page new_page{};
    for (Page& page : findings_.pages) {
      if (common_pids.contains(page.pid)) {
        const auto found = earlier_pages.find({page.pid, page.address});
        SubtractPage(page, found != earlier_pages.end() ? *found->second : new_page);
        continue;
      }
      ReduceShares(page, [&](const Page::Share& share) {
        return ScaleShare(share, whole_losses_[share.site], findings_.sites[share.site]);
      });
    }
  }

 private:
  void SubtractPage(Page& page, const Page& before) {
    page.reclaimed_bytes -= std::min(GarbageBytes(page), GarbageBytes(before));
    std::map<size_t, Losses> known;
    for (const Page::Share& share : before.shares)
      known[current_site_[share.site]] = AsLosses(share);
    ReduceShares(page, [&](const Page::Share& share) -> Page::Share {
      if (findings_.sites[share.site].lost().empty()) return {share.site, 0, 0};
      const Losses more = Excess(AsLosses(share), known[share.site]);
      return {share.site, more.leaked.bytes, more.reclaimed.bytes};
    });
  }

  Findings& findings_;
  const Findings& earlier_;
  std::vector<Losses> whole_losses_;  // Of each site, before the subtraction.
  std::vector<size_t> current_site_;  // For each site of the base.
};

std::vector<std::string> NotesOnBase(const Findings& findings, const Findings& earlier) {
  std::vector<std::string> notes = earlier.notes;
  bool shares_program = false, is_later = false, is_unchecked = false;
  for (const Process& before : earlier.processes) {
    is_unchecked |= before.unchecked || before.leaks == "off";
    for (const Process& now : findings.processes) {
      shares_program |= BaseName(before.executable) == BaseName(now.executable);
      is_later |= before.pid == now.pid && before.started_unix_ms == now.started_unix_ms &&
                  before.uptime_ms > now.uptime_ms;
    }
  }
  if (!shares_program) notes.emplace_back("The base has no report of the same program.");
  if (is_later) notes.emplace_back("The base is the later of the two reports.");
  if (is_unchecked && !findings.total.leaked.empty())
    notes.emplace_back("The base was not checked for leaks, so old ones count as new.");
  return notes;
}

}  // namespace

void SubtractBase(Findings& findings, const Findings& earlier) {
  for (const std::string& note : NotesOnBase(findings, earlier)) {
    if (std::ranges::count(findings.notes, note) == 0) findings.notes.push_back(note);
  }
  BaseSubtraction subtraction(findings, earlier);
  findings.base = {earlier.total.leaked, earlier.reclaimed(), subtraction.SubtractSites()};
  subtraction.SubtractPages();
  findings.base->memory = CompareMemory(findings, earlier);
  findings.garbage -= earlier.garbage;
  findings.released_pages = Minus(findings.released_pages, earlier.released_pages);
  findings.structures.clear();  // Structures describe a single scan, and cannot be subtracted.
  findings.Conclude();
}

}  // namespace tidemark::cli
