#ifndef TIDEMARK_PROFILER_STACKS_RULE_LEARNER_H_
#define TIDEMARK_PROFILER_STACKS_RULE_LEARNER_H_

#include <atomic>
#include <cstdint>

#include "base/metadata_arena.h"
#include "profiler/stacks/frame_rule.h"

namespace tidemark {

// Derives the FrameRule for a code address from libunwind. It has libunwind step through an
// imaginary frame in which every register and stack word has a distinct, recognisable value; the
// results show where each came from. libunwind's local unwinding is not used, since it opens
// descriptors and takes the loader's lock.
class RuleLearner {
 public:
  // Loads libunwind with RTLD_LOCAL, so that it does not replace the host's unwinder. Calls malloc.
  // Null on failure.
  static RuleLearner* Load(MetadataArena& metadata);
  // libunwind opens a pipe as it starts, unless our wrappers come before libc. So call this on a
  // thread whose descriptor table is not the host's.
  bool Start();

  // The caller must serialise calls. `address` must lie inside an instruction: for a return
  // address, pass one less.
  FrameRule Learn(uintptr_t address);

  // While this is true on a thread, our wrappers keep libunwind from a few system calls there.
  static bool in_libunwind() { return in_libunwind_; }
  // For malloc: whether its `caller` is libunwind, making the one block that it keeps for us.
  static bool IsAllocatingState(uintptr_t caller) {
    return creates_space_ && IsInLibunwind(caller);
  }

  // A host that uses libunwind shares its locks with us. If one of the host's threads held a lock
  // at a fork, nobody will release it in the child, which must then learn nothing.
  static bool IsInLibunwind(uintptr_t address) { return code_.Contains(address); }
  static void NoteHostsLock(bool is_taken) { hosts_locks_ += is_taken ? 1 : -1; }
  static void AfterForkInChild() { is_locked_for_good_ = hosts_locks_ != 0; }

 private:
  struct State;

  bool Prepare();
  FrameRule Step(uintptr_t address);

  static inline constinit thread_local bool in_libunwind_ = false, creates_space_ = false;
  static inline constinit Range code_;
  // Sequentially consistent, so that a child that has a held lock also has its count.
  static inline constinit std::atomic<int> hosts_locks_ = 0;
  static inline constinit bool is_locked_for_good_ = false;
  State* state_ = nullptr;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_RULE_LEARNER_H_
