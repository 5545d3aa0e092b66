#include "shim/wrappers/mapping_sites.h"

#include "profiler/stacks/rule_learner.h"
#include "shim/life_cycle.h"
#include "shim/runtime.h"

namespace tidemark {

// A signal handler may have interrupted the holder of a lock, and in the child of a bare clone the
// holder may be gone.
MappingLog* MappingLogIfUsable() {
  const Runtime& runtime = Runtime::Existing();
  const bool usable = runtime.stacks != nullptr && runtime.blocks_have_trailers() &&
                      !CriticalSection::Active() && !RuleLearner::in_libunwind() &&
                      life_cycle.BelongsToThisProcess();
  return usable ? &runtime.stacks->mappings() : nullptr;
}

[[gnu::noinline]] SiteId SiteOfThisCall(Allocator function) {
  // Volatile prevents a tail call: the Caller points into this frame.
  const volatile SiteId site =
      Runtime::Existing().stacks->SiteOfRareCall(Caller::OfThisFunction(), function);
  return site;
}

}  // namespace tidemark
