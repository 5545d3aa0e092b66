#ifndef TIDEMARK_PROFILER_RECLAIM_POLICY_H_
#define TIDEMARK_PROFILER_RECLAIM_POLICY_H_

#include "host/snapshot.h"
#include "profiler/scan/hidden_pointers.h"
#include "profiler/stacks/stacks.h"
#include "profiler/suppression_check.h"

namespace tidemark {

// Decides which sites `leaks=reclaim` may free lost blocks from. It spares suppressed sites, and
// sites whose pointers a scan is likely to miss (see HiddenPointers).
class ReclaimPolicy {
 public:
  ReclaimPolicy(Process& process, const Stacks& stacks, HiddenPointers& hidden_pointers,
                const SuppressionCheck& suppressions)
      : process_(process),
        stacks_(stacks),
        hidden_pointers_(hidden_pointers),
        suppressions_(suppressions) {}

  // Call before a scan. False, with a note in the report, if nothing at all may be reclaimed.
  bool AllowsAny();
  // Call during a scan.
  bool Allows(SiteId site);

  // Carry what Allows has seen from the snapshot to the service thread.
  bool Send(Channel& channel) const { return channel.Send(spared_foreign_call_); }
  bool Receive(Channel& channel) { return channel.Receive(spared_foreign_call_); }

  // Call after a scan. Adds to the report's notes why some leaks were not reclaimed.
  void AddNotes();

 private:
  Process& process_;
  const Stacks& stacks_;
  HiddenPointers& hidden_pointers_;
  const SuppressionCheck& suppressions_;
  bool spared_foreign_call_ = false;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_RECLAIM_POLICY_H_
