#ifndef TIDEMARK_GC_MARKING_CLIENT_H_
#define TIDEMARK_GC_MARKING_CLIENT_H_

#include "absl/functional/function_ref.h"
#include "base/vector.h"
#include "gc/heap/managed_span.h"
#include "host/memory/roots.h"
#include "host/memory/word_filter.h"

namespace tidemark {

// Gathers the pointers into `window` that a Client names.
class NamedPointers {
 public:
  NamedPointers(Range window, const Roots& roots, MetadataArena& metadata)
      : window_(window), roots_(roots), addresses_(metadata) {}

  void Add(uintptr_t address) {
    if (window_.Contains(address)) addresses_.PushBack(address);
  }
  // Reads the words at once. Passes over memory that the cycle scans anyway.
  void AddWordsOf(Range range) {
    range = range.Inward(kWordBytes);
    if (range.empty() || window_.empty() || roots_.Include(range)) return;
    for (uintptr_t at = range.start; at < range.end; at += kWordBytes) Add(LoadHostWord(At(at), 0));
  }

  Vector<uintptr_t>& addresses() { return addresses_; }

 private:
  const Range window_;
  const Roots& roots_;
  Vector<uintptr_t> addresses_;
};

// A language runtime that takes part in cycles. It has pointers that only it can find, and its
// threads may hide others for a moment. So marking ends only at a Safepoint. It keeps nothing below
// a thread's stack pointer, unless it names that as a root.
class Client {
 public:
  // A hint, for any thread: whether Attend would do nothing unless asked.
  virtual bool IsDeclining() const = 0;
  // On a host thread that allocates, or that has `asked` for a cycle: runs `wait`, during which
  // marking may end, unless it is a bad moment.
  virtual void Attend(bool asked, absl::FunctionRef<void()> wait) = 0;

  // These two run on the service thread. NameRoots runs in a stop. So does NamePointersIn, unless
  // it is in a snapshot, or the block is unreachable and an attendant waits.
  virtual void NameRoots(NamedPointers& pointers) = 0;
  virtual void NamePointersIn(ManagedBlock block, NamedPointers& pointers) = 0;

 protected:
  ~Client() = default;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_MARKING_CLIENT_H_
