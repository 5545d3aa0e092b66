#include "profiler/reclaim_policy.h"

namespace tidemark {

bool ReclaimPolicy::AllowsAny() {
  hidden_pointers_.Survey(process_.proc);
  if (!hidden_pointers_.kernel_may_hold_any()) return true;
  process_.notes.Add("Leaks were not reclaimed",
                     "io_uring or Linux's asynchronous I/O may hold the only pointer to a block");
  return false;
}

bool ReclaimPolicy::Allows(SiteId site) {
  if (!suppressions_.IsUnsuppressed(site)) return false;
  const bool foreign = hidden_pointers_.MayComeFromForeignCall(stacks_, site);
  spared_foreign_call_ |= foreign;
  return !foreign;
}

void ReclaimPolicy::AddNotes() {
  if (std::exchange(spared_foreign_call_, false)) {
    process_.notes.Add("Some leaks were not reclaimed",
                       "their sites may have been reached through a foreign-function interface, "
                       "whose callers keep pointers in forms of their own");
  }
}

}  // namespace tidemark
