#ifndef TIDEMARK_HOST_FROZEN_WORK_H_
#define TIDEMARK_HOST_FROZEN_WORK_H_

#include "absl/functional/function_ref.h"
#include "host/process.h"

namespace tidemark {

// Work that needs memory to stay unchanged. RunFrozen prefers to do it in a snapshot, while the
// host runs on, and falls back to doing it during a stop.
struct FrozenWork {
  static constexpr auto kAlways = [] { return true; };

  bool may_use_snapshot = true;
  // If false, the work is skipped when memory is too short for a snapshot, to avoid a long stop.
  bool is_worth_a_stop = true;
  const char* fallback_note;  // Added to the report, with the reason, on a fallback.

  // Takes a snapshot and receives its result.
  absl::FunctionRef<Doubt()> in_snapshot;
  // Called with the threads stopped, the mappings surveyed, and all roots readable.
  absl::FunctionRef<Doubt()> while_stopped;
  // Asked before each stop. If it says no, the result is Doubt::kNoSafepoint.
  absl::FunctionRef<bool()> may_stop = kAlways;
};

Doubt RunFrozen(Process& process, const FrozenWork& work);

}  // namespace tidemark

#endif  // TIDEMARK_HOST_FROZEN_WORK_H_
