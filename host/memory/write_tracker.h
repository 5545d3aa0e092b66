#ifndef TIDEMARK_HOST_MEMORY_WRITE_TRACKER_H_
#define TIDEMARK_HOST_MEMORY_WRITE_TRACKER_H_

#include "base/addresses.h"
#include "base/doubt.h"
#include "base/file.h"
#include "base/relaxed.h"
#include "host/proc/os_pages.h"
#include "host/proc/proc_files.h"

namespace tidemark {

// Finds the OS pages that the host has written, using the kernel as a write barrier. A mapping is
// *registered* with a userfaultfd, and its OS pages are *armed* (write-protected). On a write the
// kernel disarms the OS page without waking any thread. One that is not armed counts as written, so
// disarming is always safe.
class WriteTracker {
 public:
  explicit WriteTracker(const ProcFiles& proc) : proc_(proc), pages_(proc) {}

  // Returns a doubt if the kernel or a sandbox does not allow tracking.
  Doubt Open();
  // Leaves every mapping as it was before.
  void Close() { faults_ = File(); }
  bool is_open() const { return faults_.is_open(); }

  // Visits the OS pages of `range` that are in use and were written since they were armed: all that
  // are in use, if `mapping` is not registered. With `arm`, it arms them before it visits them.
  // `arm` may be false only during a stop.
  Doubt CollectWritten(Range range, Range mapping, bool file_backed, bool arm, RangeVisitor visit);

  // Like CollectWritten without arming. It is quicker, but may also visit untouched OS pages.
  Doubt ListWritten(Range range, RangeVisitor visit);

  // Visits private OS pages in any number of mappings: those that are tracked and written, or else
  // those that are `untracked`. A mapping of the host's own userfaultfd can hide some: see
  // ExpectHostRegistrations.
  Doubt ListChanged(Range range, bool untracked, RangeVisitor visit) const;
  void Disarm(Range range);
  // Quicker for a short range, but may make its untouched OS pages resident.
  void DisarmResident(Range range);

  // A scan does not say whether a mapping is registered with our userfaultfd or the host's.
  // Checking costs a system call, so it is done only in stops, until EndFirstPass, and always once
  // this has been called.
  static void ExpectHostRegistrations() { host_registers_.set(true); }
  static bool expects_host_registrations() { return host_registers_.get(); }
  // Whether the check may wait until the host runs again. It registers any mapping that has just
  // been moved, whose OS pages an older kernel leaves armed: they would then look clean.
  bool may_check_owners_later() const {
    return disarms_what_moves_ && !expects_host_registrations();
  }
  void EndFirstPass() { armed_any_ = true; }

 private:
  Doubt CollectUntracked(Range range, Range mapping, bool file_backed, bool arm,
                         RangeVisitor visit);
  int Register(Range mapping);

  static inline constinit Relaxed<bool> host_registers_;
  bool armed_any_ = false;
  bool disarms_what_moves_ = false;
  uintptr_t addresses_end_ = 0;  // The kernel refuses a scan beyond it.

  const ProcFiles& proc_;
  OsPages pages_;
  File faults_;
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_MEMORY_WRITE_TRACKER_H_
