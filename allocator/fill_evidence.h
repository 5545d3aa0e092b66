#ifndef TIDEMARK_ALLOCATOR_FILL_EVIDENCE_H_
#define TIDEMARK_ALLOCATOR_FILL_EVIDENCE_H_

#include <cstddef>

#include "base/addresses.h"

namespace tidemark {

// Decides how much of a large block gets huge pages. They halve the cost of filling it, but one
// byte then takes 2 MiB. So they are given only on evidence: a thread's block gets them if its
// previous one was filled, and for at most twice the bytes that it has been seen to fill in a row.
class FillEvidence {
 public:
  // Looks at a few OS pages, without any risk of a fault. Zeros count as untouched.
  static bool IsFilled(Range memory);

  // For a new block with fresh memory. Returns how many bytes at its start should be huge.
  size_t BetOn(Range block);
  // Call while the block still has its contents.
  void BeforeFree(Range block) {
    if (block.start == watched_.start) Settle();
  }

 private:
  void Settle();

  Range watched_;
  size_t last_filled_bytes_ = 0;
  size_t credit_bytes_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_FILL_EVIDENCE_H_
