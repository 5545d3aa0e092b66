#ifndef TIDEMARK_PROFILER_STACKS_STACKS_H_
#define TIDEMARK_PROFILER_STACKS_STACKS_H_

#include "base/list.h"
#include "base/lock.h"
#include "profiler/stacks/frame_hints.h"
#include "profiler/stacks/known_frames.h"
#include "profiler/stacks/mapping_log.h"
#include "profiler/stacks/sites.h"
#include "profiler/stacks/trace.h"

namespace tidemark {

// Finds the site of every allocation, mostly without unwinding. It takes the Trace that the thread
// last saw with the same return address and stack pointer, and compares it with the stack. On a
// mismatch, the word that differed leads to another trace. The stack is unwound if a few fail.
class Stacks {
 public:
  // Frames in `hidden` code are left out.
  Stacks(MetadataArena& metadata, Range hidden, size_t max_frames);

  // allocator() says which function the host called. It is asked only if the stack is unwound.
  template <typename WhichAllocator>
  [[gnu::always_inline]] SiteId SiteOf(TraceCache& cache, Caller caller, WhichAllocator allocator) {
    constexpr int kMaxProbes = 4;
    TraceCache::Probe probe(caller);
    for (int probes = 1; cache.epoch == epoch_.get(); ++probes) {
      const Trace& trace = cache[probe];
      if (trace.return_address != caller.return_address()) break;
      const size_t holding = trace.CountHolding(caller);
      if (holding == trace.count) [[likely]]
        return trace.site;
      if (probes == kMaxProbes) break;
      probe.Branch(holding, trace.checks()[holding].Actual(caller));
    }
    return Unwind(cache, probe, caller, allocator());
  }

  // For calls that may interrupt an allocation, and so must not use the thread's own traces.
  SiteId SiteOfRareCall(Caller caller, Allocator allocator);
  // Makes the next allocation from each site unwind, and so call Sites::NoteUse.
  void ForgetTraces() { epoch_.add(1); }

  // Call for every allocation, to forget the code of unloaded libraries. This is early enough,
  // since the loader always allocates before it maps new code at their addresses.
  void WatchLoader(Caller caller) {
    if (loader_.Contains(caller.return_address())) [[unlikely]] {
      ForgetUnloaded();
    }
  }

  void ForgetUnloaded();

  // Null if memory is exhausted.
  TraceCache* AcquireCache();
  void ReleaseCache(TraceCache& cache);

  void UseLearner(RuleLearner& learner);
  bool unwinds() const { return unwinds_.get(); }

  // Learns the frames that earlier children had to learn, so that the next one inherits them. Call
  // only if no other thread could unload a library meanwhile.
  void PrepareForFork();
  void AfterForkInChild();

  // Any thread may call this. With a `reader`, the module may be unloaded meanwhile.
  Frame Resolve(uintptr_t address, const MemoryReader* reader = nullptr);

  MappingLog& mappings() { return mappings_; }
  size_t max_frames() const { return max_frames_; }
  Sites& sites() { return sites_; }
  const Sites& sites() const { return sites_; }
  const Modules& modules() const { return modules_; }

  void ForEachLock(LockVisitor visit) {
    visit(lock_);
    mappings_.ForEachLock(visit);
  }

 private:
  SiteId Unwind(TraceCache& cache, TraceCache::Probe probe, Caller caller, Allocator allocator);
  KnownFrame Learn(uintptr_t address) TIDEMARK_REQUIRES(lock_);

  // libunwind maps memory, and another preload's wrapper may allocate for that.
  static inline constinit thread_local bool learning_ = false;

  MetadataArena& metadata_;
  const Range loader_;
  const size_t max_frames_;
  Relaxed<bool> unwinds_;
  // Relaxed: a thread can reach new code only after the loader's own synchronisation.
  Relaxed<size_t> epoch_;

  Lock lock_;  // Also serialises changes to the next three.
  Sites sites_;
  Modules modules_;
  KnownFrames known_;
  FrameHints hints_;
  MappingLog mappings_;
  List<TraceCache> spare_caches_ TIDEMARK_GUARDED_BY(lock_);
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_STACKS_H_
