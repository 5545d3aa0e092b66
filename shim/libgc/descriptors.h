#ifndef TIDEMARK_SHIM_LIBGC_DESCRIPTORS_H_
#define TIDEMARK_SHIM_LIBGC_DESCRIPTORS_H_

#include "gc/heap/shape.h"
#include "gc/marking/client.h"
#include "shim/libgc/variables.h"

namespace tidemark {

// libgc describes where a block's pointers are by a word, its *descriptor*, and groups blocks into
// numbered *kinds*. Both become Shapes.
namespace libgc {

struct Kind {
  const Shape* shape;
  bool is_uncollectable;
};

// libgc's own kinds, by the numbers that it gives them.
enum : int { kAtomic, kNormal, kUncollectable, kAtomicUncollectable };

// Aborts if there is no such kind.
Kind KindNumbered(int number);
// kNormal if the block is of none, as a typed one is.
int NumberOfKind(ManagedBlock block);

// For a block that holds one value, or with `element_bytes`, an array.
const Shape& ShapeFor(Word descriptor, size_t element_bytes = 0);

void NamePointersByDescriptor(Range block, Word descriptor, NamedPointers& pointers);

}  // namespace libgc

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_LIBGC_DESCRIPTORS_H_
