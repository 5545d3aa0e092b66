#ifndef TIDEMARK_CLI_FORMATS_WORDING_H_
#define TIDEMARK_CLI_FORMATS_WORDING_H_

#include <string>
#include <vector>

#include "cli/formats/view.h"
#include "cli/report/findings.h"
#include "cli/report/verdict.h"

// The phrases that formats share, so that they cannot disagree.
namespace tidemark::cli {

inline constexpr char kNoStack[] = "(no stack)";
inline constexpr char kCutMark[] = "(stack cut)";

std::string Amount(Tally tally, const char* noun = "block");  // "1.5 MiB in 3 blocks"
const char* NounOf(const Site& site);  // "block", "mapping" or "thread stack"
std::string Rate(double bytes_per_second);
std::string Origin(const Site& site);  // "Parse at parser.c:40"
std::string MarkedOrigin(const Site& site, bool cut);

std::string DescribeLosses(const Losses& losses);   // "1.5 MiB in 3 blocks leaked"
std::string DescribeHistory(const Losses& losses);  // "2 B/s, first seen at 1.0 s, last at 9.0 s"
std::string DescribeStructure(const Finding& finding);     // Empty if it is none.
std::string DescribePace(const Findings::Growth& growth);  // "growing by 2.0 KiB/s"
std::string DescribeGrowth(const Findings& findings, const Findings::Growth& growth);
std::string HeldBy(const HolderName& holder);  // "held by global g.cache", "shared by a and b"
std::string Capitalised(std::string text);
std::string DescribePids(const std::vector<uint64_t>& pids);  // "pids 7, 8, 9, 10 and 96 more"
// "and 3 more findings: 2.0 KiB in 9 blocks", or empty if nothing was left out.
std::string DescribeOmitted(const Omitted& omitted, const std::string& noun);

// "Verdict: clean. No leaks." It ends with what was skipped, if anything was.
std::string DescribeVerdict(const Findings& findings, const LeakVerdict& verdict);
// The line that counts the processes that are not judged, or empty.
std::string DescribeLeftOut(const Findings& findings);

// In the text, "Leaked" + ": " + "4.0 KiB" + " " + "in 33 blocks".
struct Total {
  std::string label, value, detail;
};
std::vector<Total> TotalsOf(const Findings& findings);

// For formats that can only carry remarks: the verdict, and what is missing from a list of sites.
std::vector<std::string> RemarksOn(const Findings& findings, const Omitted& omitted_sites);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_WORDING_H_
