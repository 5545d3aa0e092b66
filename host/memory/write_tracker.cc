#include "host/memory/write_tracker.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "base/bits.h"

namespace tidemark {
namespace {

// userfaultfd features of Linux 6.7, which Debian 12's headers lack.
constexpr uint64_t kFeatureUnpopulated = 1 << 13, kFeatureAsync = 1 << 15;
constexpr uint64_t kTrackingFeatures = kFeatureUnpopulated | kFeatureAsync;

// Scans go in steps, since each call blocks the host's mmap while it runs.
constexpr size_t kScanStepBytes = 64 * kMiB;

bool IsKernelAtLeast(std::array<uint64_t, 3> least) {
  const auto is_recent = [&](std::string_view version) {
    std::array<uint64_t, 3> numbers{};
    for (uint64_t& number : numbers) number = ParseNumber(TakeField(version, '.'));
    return numbers >= least;
  };
  utsname system{};
  os::Call(SYS_uname, &system);
  bool recent = is_recent(&system.release[0]);
  // Ubuntu calls every 6.8 "6.8.0", and ends this line with the true version.
  File::Open("/proc/version_signature").ForEachLine([&](std::string_view line) {
    line.remove_prefix(line.rfind(' ') + 1);
    recent = recent || is_recent(line);
  });
  return recent;
}

}  // namespace

Doubt WriteTracker::Open() {
  File faults(os::Call(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY));
  if (faults.error() == EPERM || faults.error() == EACCES) {
    return Doubt::kUserfaultfdDenied;
  }
  if (!faults.is_open()) return Doubt::kNoUserfaultfd;
  // A kernel that was built without write protection accepts the request, and answers with less.
  uffdio_api api{UFFD_API, kTrackingFeatures, 0};
  if (faults.Control(UFFDIO_API, &api) != 0 ||
      (api.features & kTrackingFeatures) != kTrackingFeatures) {
    return Doubt::kNoWriteTracking;
  }
  if (!proc_.pagemap.is_open()) return proc_.maps.is_open() ? Doubt::kNoPagemap : Doubt::kNoProc;
  const Range own_page = Range::Sized(AddressOf(this), 1).Outward(os::PageBytes());
  if (pages_.Scan(own_page, {}, [](Range) {}) != 0) {
    return Doubt::kNoPagemapScan;
  }
  if (!IsKernelAtLeast({6, 8, 10})) return Doubt::kKernelLosesWrites;
  disarms_what_moves_ = IsKernelAtLeast({6, 13, 0});
  for (const int bits : {39, 42, 47, 48, 52, 56}) {
    // x86-64 leaves out the last OS page.
    for (const uintptr_t end : {BitAt(bits) - os::PageBytes(), BitAt(bits)}) {
      if (pages_.Scan({end - os::PageBytes(), end}, {}, [](Range) {}) == 0) addresses_end_ = end;
    }
  }
  if (addresses_end_ == 0) return Doubt::kNoPagemapScan;
  faults_ = std::move(faults);
  armed_any_ = false;
  return {};
}

Doubt WriteTracker::CollectWritten(Range range, Range mapping, bool file_backed, bool arm,
                                   RangeVisitor visit) {
  const bool check_owner = !arm || !armed_any_ || host_registers_.get();
  int error = pages_.Scan(range, {file_backed, /*written_only=*/true, arm && !check_owner}, visit);
  if (error == 0 && check_owner && Register(mapping) == EBUSY) {
    ExpectHostRegistrations();
    return CollectUntracked(range, mapping, file_backed, /*arm=*/false, visit);
  }
  if (error == 0 && check_owner && arm)
    error = pages_.Scan(range, {file_backed, /*written_only=*/true, arm}, visit);
  if (error == EPERM) return CollectUntracked(range, mapping, file_backed, arm, visit);
  return error == 0 ? Doubt() : Doubt::kScanFailed;
}

// For a mapping that is not registered with us, usually because it is new, moved or replaced. One
// that holds nothing yet stays unregistered: registering would slow its faults down, and block the
// host's own userfaultfd.
Doubt WriteTracker::CollectUntracked(Range range, Range mapping, bool file_backed, bool arm,
                                     RangeVisitor visit) {
  bool used = false;
  if (pages_.Scan(range, {file_backed}, [&](Range pages) {
        used = true;
        visit(pages);
      }) != 0) {
    return Doubt::kScanFailed;
  }
  if (!used || !arm || Register(mapping) != 0) return {};
  // Some kernels leave a moved mapping's OS pages armed, which would hide those outside `range`.
  Disarm(mapping);
  // Whatever is armed here is visited, so a failure half way loses nothing.
  const int arm_error = pages_.Scan(range, {file_backed, /*written_only=*/false, arm}, visit);
  return arm_error == 0 || arm_error == EPERM ? Doubt() : Doubt::kScanFailed;
}

Doubt WriteTracker::ListWritten(Range range, RangeVisitor visit) {
  for (uintptr_t at = range.start; at < range.end; at += kScanStepBytes) {
    const Range step = Range::Sized(at, kScanStepBytes).Intersect(range);
    const int error = pages_.Scan(step, {.written_only = true, .untouched_too = true}, visit);
    if (error == EPERM) visit(step);
    if (error != 0 && error != EPERM) return Doubt::kScanFailed;
  }
  return {};
}

Doubt WriteTracker::ListChanged(Range range, bool untracked, RangeVisitor visit) const {
  range = range.Intersect({0, addresses_end_}).Outward(os::PageBytes());
  const auto mappings = untracked ? OsPages::Query::kUntracked : OsPages::Query::kWrittenOfTracked;
  return pages_.Scan(range, {.file_backed = true, .mappings = mappings}, visit) == 0
             ? Doubt()
             : Doubt::kScanFailed;
}

int WriteTracker::Register(Range mapping) {
  uffdio_register request{{mapping.start, mapping.size()}, UFFDIO_REGISTER_MODE_WP, 0};
  return static_cast<int>(-faults_.Control(UFFDIO_REGISTER, &request));
}

void WriteTracker::Disarm(Range range) {
  uffdio_writeprotect request{{range.start, range.size()}, UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
  faults_.Control(UFFDIO_WRITEPROTECT, &request);
}

// Disarm interrupts each of the host's running threads, to flush its TLB. A write fault does not,
// and the kernel can take those for us.
void WriteTracker::DisarmResident(Range range) {
  constexpr int kPopulateWrite = 23;
  constexpr size_t kMaxFaults = 24;
  if (range.size() > kMaxFaults * os::PageBytes() || os::restrictions.seccomp_filter.get() ||
      os::Call(SYS_madvise, range.start, range.size(), kPopulateWrite) != 0)
    Disarm(range);
}

}  // namespace tidemark
