#ifndef TIDEMARK_GC_FROZEN_MARKING_H_
#define TIDEMARK_GC_FROZEN_MARKING_H_

// Marking of a heap that does not move: in a snapshot, or with the world stopped.

#include "absl/functional/function_ref.h"
#include "gc/doubt.h"
#include "gc/marking.h"
#include "gc/process.h"
#include "gc/reference_processor.h"
#include "gc/snapshot.h"
#include "gc/verifier.h"

namespace tidemark {

// Both condemn the heap and close the gate of references. `verifier` may be null.
Doubt MarkStopped(Process& process, Marking& marking, ReferenceProcessor& references,
                  Verifier* verifier);
Doubt MarkInSnapshot(Process& process, Snapshot& snapshot, Cycle cycle,
                     ReferenceProcessor& references, Verifier* verifier);

}  // namespace tidemark

#endif  // TIDEMARK_GC_FROZEN_MARKING_H_
