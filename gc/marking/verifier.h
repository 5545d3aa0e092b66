#ifndef TIDEMARK_GC_MARKING_VERIFIER_H_
#define TIDEMARK_GC_MARKING_VERIFIER_H_

#include <array>
#include <cstdint>
#include <span>

#include "base/lock.h"
#include "base/vector.h"
#include "base/word_map.h"
#include "gc/heap/managed_heap.h"
#include "gc/marking/card_table.h"
#include "gc/marking/remembered_set.h"
#include "host/memory/word_filter.h"
#include "host/process.h"

namespace tidemark {

// Checks a cycle by marking again from all roots, in the plainest way, while nothing moves. It
// aborts if a reachable block is not live, or if a pointer to a young block is not remembered. It
// finds the roots by itself, so that it does not share a mistake about them.
//
// A word that was dangling when it was scanned may point to a block that has been allocated since.
// The host cannot use such a word without writing it again, so it is excused.
class Verifier {
 public:
  Verifier(Process& process, ManagedHeap& heap)
      : process_(process),
        heap_(heap),
        excused_words_(heap.metadata()),
        freed_(heap.metadata()),
        visited_(heap.metadata()),
        stack_(heap.metadata()) {}

  void ExcuseWord(uintptr_t slot, uintptr_t address);
  // Pointers to a block that has survived a cycle are not in `old_to_young`. If it is freed and a
  // young block takes its place, they would look like faults.
  void ExcuseFreedBlock(ManagedBlock block);
  // Call in the first stop of a full cycle, which rescans all pointers to the freed blocks.
  void ForgetFreedBlocks() { freed_.Clear(); }

  // Roots::Survey must have run. `cards` is null if the cycle remembers nothing. `named` are the
  // pointers that a Client has named.
  void Check(Cycle cycle, const Cards* cards, std::span<const uintptr_t> named);

 private:
  void ScanRoots();
  void ScanExcept(Range range, std::span<const Range> skipped);
  void Scan(Range words, ManagedBlock holder);
  void Reach(uintptr_t address, uintptr_t slot, ManagedBlock holder);
  bool IsExcused(uintptr_t slot, uintptr_t address) const;

  Process& process_;
  ManagedHeap& heap_;
  const WordFilter filter_;
  Lock lock_;
  WordMap<uintptr_t> excused_words_;
  CompressedCardTable freed_;
  Cycle cycle_;
  const Cards* cards_ = nullptr;
  WordMap<uint64_t> visited_;
  Vector<ManagedBlock> stack_;
  std::array<uintptr_t, 4 * kKiB + 1> buffer_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_MARKING_VERIFIER_H_
