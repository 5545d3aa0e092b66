#ifndef TIDEMARK_CLI_REPORT_PAGE_SHARES_H_
#define TIDEMARK_CLI_REPORT_PAGE_SHARES_H_

#include <functional>
#include <vector>

#include "cli/report/losses.h"
#include "cli/report/report.h"

// Keeps the pages in step with the sites, when sites are merged or some losses are not counted.
namespace tidemark::cli {

// Replaces each site by `merged[site]`, and joins the shares that then have the same one.
void MergeShares(Page& page, const std::vector<size_t>& merged);

// Replaces each share by the smaller one that `reduce` gives, and takes the difference off the
// page.
void ReduceShares(Page& page, const std::function<Page::Share(const Page::Share&)>& reduce);

// What is left of a share if its site's losses go from `before` to `after`. A report does not say
// which of a site's blocks are on which page, so all its pages shrink alike.
Page::Share ScaleShare(const Page::Share& share, const Losses& before, const Losses& after);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_PAGE_SHARES_H_
