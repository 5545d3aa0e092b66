#include "base/doubt.h"

namespace tidemark {

const char* Doubt::why() const {
  switch (reason_) {
    case kNone:
      break;
    case kOutOfMemory:
      return "there was no memory for the collector's own records";
    case kNoProc:
      return "/proc is missing or cannot be read";
    case kForeignProc:
      return "/proc belongs to another pid namespace";
    case kUnreadableMappings:
      return "the list of mappings in /proc could not be read";
    case kUnreadableThreads:
      return "the list of threads in /proc could not be read";
    case kUnreadableMemory:
      return "memory that may hold pointers could not be read";
    case kNoStopSignal:
      return "the signal that stops threads is not available";
    case kCannotSignal:
      return "a thread could not be signalled";
    case kThreadIsLate:
      return "a thread did not stop in time";
    case kThreadsChurn:
      return "threads kept starting or ending during a stop";
    case kExecInProgress:
      return "a thread was starting another program";
    case kUserfaultfdDenied:
      return "a security policy denies userfaultfd, as Docker's default profile does";
    case kNoUserfaultfd:
      return "userfaultfd is not available";
    case kNoWriteTracking:
      return "userfaultfd cannot track writes before Linux 6.7";
    case kNoPagemap:
      return "the process cannot open its pagemap in /proc, as after a change of user";
    case kNoPagemapScan:
      return "the PAGEMAP_SCAN ioctl is denied or missing";
    case kKernelLosesWrites:
      return "Linux before 6.8.10 can lose writes to pages that it tracks";
    case kScanFailed:
      return "the kernel refused to say which pages were written";
    case kNotConverging:
      return "the program wrote to memory faster than it could be scanned";
    case kPinnedPages:
      return "io_uring or a device may write to pinned pages, which tracking cannot see";
    case kCannotClone:
      return "the process could not be cloned";
    case kNoHeadroom:
      return "a snapshot could have taken the process over its memory limit";
    case kIncompleteSnapshot:
      return "a snapshot lacked some mappings";
    case kSnapshotDied:
      return "a snapshot ended before its work was done";
    case kAbandoned:
      return "the process was ending, or needed to be without other threads";
    case kNoSafepoint:
      return "the program was holding cycles off";
  }
  return nullptr;
}

}  // namespace tidemark
