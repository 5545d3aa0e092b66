#include "cli/kernel_probes.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cstdint>

#include "cli/error.h"
#include "cli/files.h"

namespace tidemark::cli {
namespace {

// The ABI of Linux 6.7, which Debian 12's headers lack.
constexpr uint64_t kFeatureUnpopulated = 1 << 13, kFeatureAsync = 1 << 15;
struct ScanArguments {
  uint64_t size = sizeof(ScanArguments);
  uint64_t flags = 0;
  uint64_t start = 0, end = 0, walk_end = 0;
  uint64_t regions = 0, region_capacity = 0, max_pages = 0;
  uint64_t inverted = 0, all_of = 0, any_of = 0, returned = 0;
};
constexpr unsigned long kPagemapScan = _IOWR('f', 16, ScanArguments);

constexpr char kPagemap[] = "/proc/thread-self/pagemap";

// Explains errno.
std::string Failure(const std::string& call) { return SystemError(call).what(); }

std::string FailureOfNewCall(const std::string& call) {
  const int cause = errno;
  const std::string failure = Failure(call);
  if (cause == EPERM || cause == EACCES) {
    return failure + "; a security policy denies it, as Docker's default profile does";
  }
  const bool unknown = cause == EINVAL || cause == ENOSYS || cause == ENOTTY;
  return unknown ? failure + "; tracking needs Linux 6.7 or later, with userfaultfd" : failure;
}

}  // namespace

Obstacle ProbeProcFiles() {
  for (const char* path : {"/proc/self/task", "/proc/thread-self/maps", "/proc/thread-self/mem"}) {
    const Descriptor file(open(path, O_RDONLY | O_CLOEXEC));
    if (!file.is_open()) return Failure(path);
  }
  return std::nullopt;
}

Obstacle ProbeWriteTracking() {
  const Descriptor faults(
      static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY)));
  if (!faults.is_open()) return FailureOfNewCall("userfaultfd");
  uffdio_api api = {UFFD_API, kFeatureAsync | kFeatureUnpopulated, 0};
  if (ioctl(faults.number(), UFFDIO_API, &api) != 0) {
    return FailureOfNewCall("asynchronous write protection");
  }
  const Descriptor pagemap(open(kPagemap, O_RDONLY | O_CLOEXEC));
  if (!pagemap.is_open()) return Failure(kPagemap);
  const uint64_t page_bytes = getpagesize();
  ScanArguments scan;
  scan.start = reinterpret_cast<uintptr_t>(&scan) & -page_bytes;
  scan.end = scan.start + page_bytes;
  if (ioctl(pagemap.number(), kPagemapScan, &scan) < 0) return FailureOfNewCall("PAGEMAP_SCAN");
  return std::nullopt;
}

Obstacle ProbeSnapshot() {
  // With no exit signal, the program's own wait calls never see the child.
  const long child = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
  if (child == 0) _exit(0);
  if (child < 0) return Failure("clone with no exit signal");
  if (TEMP_FAILURE_RETRY(waitpid(static_cast<pid_t>(child), nullptr, __WCLONE)) < 0) {
    return Failure("waiting for a clone");
  }
  return std::nullopt;
}

}  // namespace tidemark::cli
