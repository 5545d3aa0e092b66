#ifndef TIDEMARK_BASE_DOUBT_H_
#define TIDEMARK_BASE_DOUBT_H_

#include <cstdint>

namespace tidemark {

// The reason why the result of a cycle or a leak scan cannot be trusted. Like an error code, it
// converts to true if there is one. A result in doubt is neither reclaimed nor reported.
class [[nodiscard]] Doubt {
 public:
  enum Reason : uint8_t {
    kNone,
    kOutOfMemory,
    kNoProc,
    kForeignProc,
    kUnreadableMappings,
    kUnreadableThreads,
    kUnreadableMemory,
    kNoStopSignal,
    kCannotSignal,
    kThreadIsLate,
    kThreadsChurn,
    kExecInProgress,
    kUserfaultfdDenied,
    kNoUserfaultfd,
    kNoWriteTracking,
    kNoPagemap,
    kNoPagemapScan,
    kKernelLosesWrites,
    kScanFailed,
    kNotConverging,
    kPinnedPages,
    kCannotClone,
    kNoHeadroom,
    kIncompleteSnapshot,
    kSnapshotDied,
    kAbandoned,
    kNoSafepoint,
  };

  constexpr Doubt(Reason reason = kNone) : reason_(reason) {}  // NOLINT(google-explicit-*)

  explicit operator bool() const { return reason_ != kNone; }
  bool operator==(const Doubt&) const = default;
  // A clause for the report's notes. Null if there is no doubt.
  const char* why() const;

 private:
  Reason reason_;
};

}  // namespace tidemark

#endif  // TIDEMARK_BASE_DOUBT_H_
