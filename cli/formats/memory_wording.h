#ifndef TIDEMARK_CLI_FORMATS_MEMORY_WORDING_H_
#define TIDEMARK_CLI_FORMATS_MEMORY_WORDING_H_

#include <string>
#include <vector>

#include "cli/formats/tables.h"
#include "cli/memory/explanation.h"

// The phrases and tables about resident memory that the text and the page share.
namespace tidemark::cli {

// "Resident memory: 1.5 GiB at 60.0 s; it has been 2.0 GiB"
std::string DescribeResident(const MemoryProfile& profile);
// A row for each part that is or was not zero: its name, size, share, any change, and meaning.
Table SplitTable(const Findings& findings, const MemoryProfile& profile);
// With --base, the source lines whose live memory grew or shrank most.
Table LiveChangesTable(const Findings& findings, const View& view);

const char* KindName(const MemoryFinding& finding);  // The name of its part, "peak" or "grew".
// "300 blocks, held by global g_cache; growing by 2.0 KiB/s". Its size is not in it.
std::string DescribeFinding(const Findings& findings, const MemoryFinding& finding);
// "called from Put < Serve", along its largest stack. Empty if only main calls it.
std::string DescribeCallers(const Findings& findings, const MemoryFinding& finding);

std::string DescribeHolder(const Holder& holder);  // "global g_state", "shared by a and b"
std::string DescribeHeld(const Findings& findings, const Holder::Piece& piece);
std::vector<Holder> HoldersByResidentBytes(const MemoryProfile& profile);

// A list of findings of one kind, as both the text and the page show it.
struct MemorySection {
  std::string title;
  Shortlist<MemoryFinding> list;
};
// Those that have an entry to show. They point into `explanation`.
std::vector<MemorySection> MemorySections(const MemoryProfile& profile,
                                          const Explanation& explanation, const View& view);

// Unless flags say how much to show, leaves out entries under 64 KiB or 1/500 of the process.
View WithMemoryFloor(const View& asked, const MemoryProfile& profile);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_MEMORY_WORDING_H_
