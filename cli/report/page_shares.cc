#include "cli/report/page_shares.h"

#include <algorithm>
#include <utility>

namespace tidemark::cli {

void MergeShares(Page& page, const std::vector<size_t>& merged) {
  std::vector<Page::Share> shares = std::exchange(page.shares, {});
  for (Page::Share& share : shares) share.site = merged[share.site];
  std::sort(shares.begin(), shares.end(),
            [](const Page::Share& a, const Page::Share& b) { return a.site < b.site; });
  for (const Page::Share& share : shares) {
    if (page.shares.empty() || page.shares.back().site != share.site) {
      page.shares.push_back({share.site, 0, 0});
    }
    Page::Share& sum = page.shares.back();
    sum.leaked_bytes = Plus(sum.leaked_bytes, share.leaked_bytes);
    sum.reclaimed_bytes = Plus(sum.reclaimed_bytes, share.reclaimed_bytes);
  }
}

void ReduceShares(Page& page, const std::function<Page::Share(const Page::Share&)>& reduce) {
  for (Page::Share& share : page.shares) {
    const Page::Share rest = reduce(share);
    const uint64_t uncounted =
        std::min(Minus(share.leaked_bytes, rest.leaked_bytes), page.leaked_bytes);
    page.leaked_bytes -= uncounted;
    page.uncounted_bytes = Plus(page.uncounted_bytes, uncounted);
    page.reclaimed_bytes =
        Minus(page.reclaimed_bytes, Minus(share.reclaimed_bytes, rest.reclaimed_bytes));
    share = rest;
  }
  std::erase_if(page.shares, [](const Page::Share& share) { return share.lost_bytes() == 0; });
}

Page::Share ScaleShare(const Page::Share& share, const Losses& before, const Losses& after) {
  return {share.site, Portion(share.leaked_bytes, after.leaked.weight(), before.leaked.weight()),
          Portion(share.reclaimed_bytes, after.reclaimed.weight(), before.reclaimed.weight())};
}

}  // namespace tidemark::cli
