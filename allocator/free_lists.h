#ifndef TIDEMARK_ALLOCATOR_FREE_LISTS_H_
#define TIDEMARK_ALLOCATOR_FREE_LISTS_H_

#include "allocator/span.h"

namespace tidemark {

// These make and unmake the free blocks of a span with a size class. `secret` is for their tags.

// Gives an empty free list more blocks: dormant ones if there are any, or else up to an OS page of
// blocks that were never handed out, so that untouched memory stays untouched. False if there are
// none.
bool Replenish(Span& span, uintptr_t secret);

// Tags all dormant blocks again, and returns them.
Chain Revive(Span& span, uintptr_t secret);

// Returns the OS pages past the carved blocks to the kernel.
void PurgeUncarved(Span& span);

// Returns the OS pages that hold only parked, dormant and uncarved blocks to the kernel. The result
// is the bytes purged.
size_t PurgeParked(Span& span);

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_FREE_LISTS_H_
