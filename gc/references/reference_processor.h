#ifndef TIDEMARK_GC_REFERENCES_REFERENCE_PROCESSOR_H_
#define TIDEMARK_GC_REFERENCES_REFERENCE_PROCESSOR_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/doubt.h"
#include "base/vector.h"
#include "gc/heap/stats.h"
#include "gc/marking/marking.h"
#include "gc/references/references.h"
#include "host/threads/worker_pool.h"

namespace tidemark {

// Which soft references a cycle may clear: with `eighths` = 2, the least recently used quarter.
struct SoftPressure {
  static constexpr uint32_t kAll = 8;

  uint32_t eighths = 0;
  const Region* region = nullptr;  // Null for all regions.
};

// Clears references and finds due finalizers once marking has ended, while the host runs. A block
// has only one mark bit, so the order of the steps tells the strengths apart:
//   1. Soft and weak references to unmarked blocks are cleared.
//   2. All that the unmarked blocks of ordered finalizers point to is marked. The host cannot reach
//      it, so cannot change it.
//   3. The finalizers of blocks that are still unmarked become due, and those blocks are marked.
//      FinalizerOrder::kFirstOfLast has a turn of its own, after the others.
//   4. Phantom references to blocks that are still unmarked are cleared.
class ReferenceProcessor {
 public:
  ReferenceProcessor(References& references, IndirectMarking& indirect, const ProcFiles& proc,
                     WorkerPool& workers)
      : references_(references),
        heap_(references.heap_),
        indirect_(indirect),
        proc_(proc),
        workers_(workers) {}

  // Call before marking. Hides the chosen soft references' targets, which are otherwise roots.
  void WeakenSoft(SoftPressure pressure);

  // Call in the stop that condemns the heap. From then on, References::Get refuses unmarked blocks.
  // A snapshot has marked nothing yet, so until CloseLog, Get logs its targets instead.
  void CloseGate(Cycle cycle, MarkingWay way);
  // Call next if the cycle may yet be cancelled. Until Process or Finish, Get then waits where it
  // would refuse, since a reference must not seem cleared and then come back.
  void HoldGate() { references_.gate_ = References::Gate::kHeld; }
  // Has `trace` mark the targets that Get logged, until the log stays empty, and closes the gate.
  Doubt CloseLog(absl::FunctionRef<Doubt(const Vector<uintptr_t>&)> trace);

  Doubt Process(Marking& marking, size_t workers, Stats& stats);
  // After every cycle, cancelled ones too, and in a forked child.
  void Finish();
  bool any() const { return references_.any(); }

 private:
  enum class Step : uint8_t { kWeak, kFinalizers, kLastFinalizers, kPhantoms };

  struct alignas(kCacheLineBytes) Discovered {
    FinalizerQueue finalizers;  // Not yet marked.
    FinalizerQueue ordered;
    ReferenceCounts counts;
    size_t disowned_bytes = 0;
  };

  void ForEachSoft(const Region* region, absl::FunctionRef<void(Attachment&)> visit);
  void ProcessSpan(ManagedSpan& span, Step step, Discovered& discovered);
  void ProcessDead(Attachment& attachment, ManagedBlock block, Step step, Discovered& discovered);
  void MarkFromContents(const Attachment& finalizer, Marking& marking);

  References& references_;
  ManagedHeap& heap_;
  IndirectMarking& indirect_;
  const ProcFiles& proc_;
  WorkerPool& workers_;
  bool has_ordered_ = false;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_REFERENCES_REFERENCE_PROCESSOR_H_
