#ifndef TIDEMARK_SHIM_FOREIGN_BLOCKS_H_
#define TIDEMARK_SHIM_FOREIGN_BLOCKS_H_

// Blocks that came from glibc or from an allocator that the program is linked to, as they do in a
// library loaded with RTLD_DEEPBIND. They go back to their owner.

#include <cstddef>

namespace tidemark {

void FreeForeign(void* block);
void* ReallocateForeign(void* block, size_t bytes);
size_t UsableSizeOfForeign(const void* block);

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_FOREIGN_BLOCKS_H_
