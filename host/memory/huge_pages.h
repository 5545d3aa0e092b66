#ifndef TIDEMARK_HOST_MEMORY_HUGE_PAGES_H_
#define TIDEMARK_HOST_MEMORY_HUGE_PAGES_H_

#include "absl/functional/function_ref.h"
#include "base/vector.h"
#include "host/proc/os_pages.h"

namespace tidemark {

// A write to a huge page that is shared with a snapshot splits it for good, which slows the host
// and the next snapshot. This notes the huge pages beforehand, and has the kernel rebuild them
// afterwards. It does nothing before Linux 6.7.
class HugePages {
 public:
  HugePages(const ProcFiles& proc, MetadataArena& metadata) : pages_(proc), runs_(metadata) {}

  void Note(Range memory) {
    pages_.Scan(memory, {.resident_only = true, .huge_only = true},
                [&](Range run) { runs_.PushBack(run); });
  }

  // Calls `goes_on` after each huge page, and stops if that returns false.
  void Rebuild(absl::FunctionRef<bool()> goes_on) const {
    constexpr int kCollapse = 25;  // MADV_COLLAPSE, which Debian 12's headers lack.
    for (const Range run : runs_) {
      for (uintptr_t at = run.start; at + kGranuleBytes <= run.end; at += kGranuleBytes) {
        // Memory that has been purged since would become resident again.
        if (pages_.CountResidentBytes(Range::Sized(at, kGranuleBytes)) == kGranuleBytes)
          os::Call(SYS_madvise, at, kGranuleBytes, kCollapse);
        if (!goes_on()) return;
      }
    }
  }

 private:
  const OsPages pages_;
  Vector<Range> runs_;
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_MEMORY_HUGE_PAGES_H_
