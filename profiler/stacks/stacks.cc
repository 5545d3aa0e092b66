#include "profiler/stacks/stacks.h"

#include <sys/auxv.h>

#include <cerrno>

#include "host/proc/loader.h"
#include "profiler/stacks/unwinder.h"

namespace tidemark {

Stacks::Stacks(MetadataArena& metadata, Range hidden, size_t max_frames)
    : metadata_(metadata),
      loader_(LoaderAddresses()),
      max_frames_(std::min(max_frames, TraceCache::kMaxFrames)),
      sites_(metadata),
      modules_(metadata),
      known_(metadata, sites_, modules_, hidden),
      mappings_(metadata) {}

SiteId Stacks::Unwind(TraceCache& cache, TraceCache::Probe probe, Caller caller,
                      Allocator allocator) {
  if (learning_) return kUnknownSite;
  if (const size_t epoch = epoch_.get(); std::exchange(cache.epoch, epoch) != epoch) cache.Clear();
  const bool has_rules = unwinds();
  const auto learn = [&](uintptr_t address) {
    Locked locked(lock_);
    hints_.Give(address);
    return Learn(address);
  };
  Trace& trace = cache.Draft();
  const Unwinder::Result walk =
      Unwinder(known_, learn, caller, trace).Unwind({cache.frames.data(), max_frames_});
  const Sites::Stack stack{{cache.frames.data(), walk.depth}, walk.end, allocator};
  SiteId site = sites_.Find(stack);
  if (site == Sites::kAbsent) {
    Locked locked(lock_);
    site = sites_.Add(sites_.is_crowded() ? stack.Innermost() : stack);
  }
  trace.site = site != Sites::kAbsent ? site : kUnknownSite;
  sites_.NoteUse(trace.site);
  if (walk.repeatable && has_rules) cache.Keep(probe, trace);
  return trace.site;
}

SiteId Stacks::SiteOfRareCall(Caller caller, Allocator allocator) {
  TraceCache* cache = AcquireCache();
  if (cache == nullptr) return kUnknownSite;
  const SiteId site = SiteOf(*cache, caller, [&] { return allocator; });
  ReleaseCache(*cache);
  return site;
}

KnownFrame Stacks::Learn(uintptr_t address) {
  const int host_errno = errno;
  learning_ = true;
  const KnownFrame frame = known_.FindOrLearn(address);
  learning_ = false;
  errno = host_errno;
  return frame;
}

void Stacks::ForgetUnloaded() {
  if (learning_) return;
  Locked locked(lock_);
  modules_.FindUnloaded([&](Range gone) {
    known_.Forget(gone);
    ForgetTraces();
  });
}

// An address outside this process's libraries may yet come to lie in one, so it is not learnt.
void Stacks::PrepareForFork() {
  Locked locked(lock_);
  hints_.Take([&](uintptr_t address) {
    lock_.AssertHeld();
    dl_find_object object;
    if (FindObject(address & ~KnownFrames::kCertain, object)) Learn(address);
  });
}

void Stacks::AfterForkInChild() {
  sites_.NoteFork();
  hints_.AfterForkInChild();
  RuleLearner::AfterForkInChild();
}

TraceCache* Stacks::AcquireCache() {
  if (learning_) return nullptr;
  Locked locked(lock_);
  TraceCache* spare = spare_caches_.PopFront();
  return spare != nullptr ? spare : metadata_.NewArray<TraceCache>(1);
}

void Stacks::ReleaseCache(TraceCache& cache) {
  Locked locked(lock_);
  spare_caches_.PushFront(&cache);
}

void Stacks::UseLearner(RuleLearner& learner) {
  Locked locked(lock_);
  known_.UseLearner(learner);
  // Before the host can install a seccomp filter.
  modules_.Resolve(getauxval(AT_ENTRY));
  unwinds_.set(true);
}

Frame Stacks::Resolve(uintptr_t address, const MemoryReader* reader) {
  Locked locked(lock_);
  return modules_.Resolve(address, reader);
}

}  // namespace tidemark
