#ifndef TIDEMARK_PROFILER_STACKS_STACKS_H_
#define TIDEMARK_PROFILER_STACKS_STACKS_H_

#include <atomic>

#include "base/list.h"
#include "base/lock.h"
#include "base/word_map.h"
#include "profiler/stacks/sites.h"
#include "profiler/stacks/trace.h"
#include "profiler/stacks/unwinder.h"

namespace tidemark {

// A per-thread, direct-mapped cache of the trace last seen at each position.
struct StackGuesses {
  static constexpr int kBits = 11;

  const Trace*& For(StackPosition at) {
    const uint64_t key = at.address + (AddressOf(at.stack_pointer) << 20);
    return traces[key * 0x9e3779b97f4a7c15 >> (64 - kBits)];
  }

  std::array<const Trace*, size_t{1} << kBits> traces;
  ListLinks<StackGuesses> links;
};

// Finds the site of every allocation, piece by piece and mostly without unwinding. It takes the
// Trace last seen at the same position, and compares it with the stack. On a mismatch, the checks
// that passed and the word that differed are hashed to look up another trace. A piece is unwound
// only if no trace matches.
class Stacks {
 public:
  // Frames in `hidden` code are left out. A stack ends with the piece that reaches `max_frames`.
  Stacks(MetadataArena& metadata, Range hidden, size_t max_frames);

  // allocator() says which function the host called. It is asked only for a new piece.
  template <typename WhichAllocator>
  [[gnu::always_inline]] SiteId SiteOf(StackGuesses& guesses, Caller caller,
                                       WhichAllocator allocator) {
    SiteId site = kUnknownSite;
    StackPosition at = caller.position();
    for (size_t frames = 0;;) {
      const Trace*& guess = guesses.For(at);
      const Trace* trace = guess;
      const size_t matched = trace != nullptr ? trace->Match(at) : 0;
      PieceId piece = 0;
      if (matched != 0 && matched > trace->count) [[likely]] {
        piece = trace->piece;
        if ((frames += trace->depth) < max_frames_) at = trace->Next(at);
      } else {
        const Found found = Search(guess, matched, at, allocator());
        piece = found.piece;
        frames += found.depth;
        at = found.next;
      }
      SiteId longer = sites_.Find(site, piece);
      if (longer == Sites::kAbsent && (longer = AddSite(site, piece)) == Sites::kAbsent)
          [[unlikely]]
        return site;
      if (frames >= max_frames_) return longer;
      site = longer;
    }
  }

  // Call for every allocation, to drop the traces of unloaded libraries. This is early enough,
  // since the loader always allocates before it maps new code at their addresses.
  void WatchLoader(Caller caller) {
    if (loader_.Contains(caller.return_address())) [[unlikely]] {
      ForgetUnloaded();
    }
  }

  // Null if memory is exhausted.
  StackGuesses* AcquireGuesses();
  void ReleaseGuesses(StackGuesses& guesses);

  void UseLearner(RuleLearner& learner);
  bool unwinds() const { return unwinds_.get(); }

  Frame Resolve(uintptr_t address);
  size_t max_frames() const { return max_frames_; }
  Sites& sites() { return sites_; }
  const Sites& sites() const { return sites_; }
  const Modules& modules() const { return modules_; }

  void ForEachLock(LockVisitor visit) { visit(lock_); }

 private:
  static constexpr int kBranchBits = 16;
  static constexpr size_t kMaxTraces = size_t{1} << 19;

  // A hash bucket of two candidate traces. Either may be stale or a collision, so each is matched
  // against the stack before use. Sequentially consistent, so that a lock-free reader cannot see a
  // pointer to a trace before the trace's contents.
  using Branch = std::array<std::atomic<const Trace*>, 2>;

  struct Found {
    PieceId piece = Sites::kEmptyPiece;
    uint16_t depth = Trace::kLast;
    StackPosition next{};
    const Trace* trace = nullptr;  // Null if none can recognise the piece.
  };

  // A link in the list of the traces that have a frame in one library.
  struct TraceInModule {
    Trace* trace;
    TraceInModule* next;
  };

  Found Search(const Trace*& guess, size_t matched, StackPosition at, Allocator allocator);
  Branch& BranchAt(const Trace* trace, size_t matched, StackPosition at);
  Found Unwind(StackPosition at, Allocator allocator);
  Trace* Remember(const Unwinder::Walk& walk, StackPosition at, Found found)
      TIDEMARK_REQUIRES(lock_);
  bool ListInModules(Trace& trace, std::span<const Frame> frames) TIDEMARK_REQUIRES(lock_);
  void* AllocateForTrace(size_t bytes) TIDEMARK_REQUIRES(lock_);
  SiteId AddSite(SiteId inner, PieceId piece);
  void ForgetUnloaded();

  static inline constinit thread_local bool unwinding_ = false;

  MetadataArena& metadata_;
  const Range loader_;
  const size_t max_frames_;
  Branch* const branches_;
  Relaxed<bool> unwinds_;
  Sites sites_;

  Lock lock_;  // Also serialises additions to sites_ and modules_.
  Modules modules_;
  Unwinder unwinder_ TIDEMARK_GUARDED_BY(lock_);
  WordMap<Trace*> traces_ TIDEMARK_GUARDED_BY(lock_);  // By the hash of all that they say.
  Vector<TraceInModule*> traces_by_module_ TIDEMARK_GUARDED_BY(lock_);
  TraceInModule* spare_links_ TIDEMARK_GUARDED_BY(lock_) = nullptr;
  Range trace_memory_ TIDEMARK_GUARDED_BY(lock_);
  List<StackGuesses> spare_guesses_ TIDEMARK_GUARDED_BY(lock_);
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_STACKS_H_
