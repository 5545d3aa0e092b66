#ifndef TIDEMARK_HOST_PROC_OS_PAGES_H_
#define TIDEMARK_HOST_PROC_OS_PAGES_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/addresses.h"
#include "host/proc/proc_files.h"

namespace tidemark {

using RangeVisitor = absl::FunctionRef<void(Range)>;

// Asks the kernel which OS pages are in use or written, without touching them. Ranges must be
// aligned to OS pages.
class OsPages {
 public:
  struct Query {
    bool file_backed = false;    // Skip OS pages that have no private copy.
    bool written_only = false;   // Fails with EPERM where writes are not tracked.
    bool arm = false;            // Write-protect what is visited. Fails likewise.
    bool untouched_too = false;  // Allows the kernel's fast path for `written_only`.
    bool resident_only = false;
    bool huge_only = false;
    // Unlike the rest, these two pass over the other mappings, and so suit a range with many.
    enum Mappings : uint8_t { kAny, kWrittenOfTracked, kUntracked } mappings = kAny;
  };

  explicit OsPages(const ProcFiles& proc) : proc_(proc) {}

  // Visits OS pages that are present or swapped, by the PAGEMAP_SCAN ioctl of Linux 6.7. Returns 0
  // or an errno.
  int Scan(Range range, Query query, RangeVisitor visit) const;

  // Visits at least the OS pages that the process has written to, on any kernel.
  void ForEachUsed(Range range, bool file_backed, RangeVisitor visit) const;
  // Visits the OS pages that are in memory, or all if the kernel will not say.
  void ForEachResident(Range range, RangeVisitor visit) const;
  size_t CountResidentBytes(Range range) const;

 private:
  // Visits the OS pages whose entry in pagemap has a bit of `any_of` and none of `none_of`.
  bool ReadEntries(Range range, uint64_t any_of, uint64_t none_of, RangeVisitor visit) const;
  bool ReadTotals(Range range, RangeVisitor visit) const;

  const ProcFiles& proc_;
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_PROC_OS_PAGES_H_
