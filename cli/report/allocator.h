#ifndef TIDEMARK_CLI_REPORT_ALLOCATOR_H_
#define TIDEMARK_CLI_REPORT_ALLOCATOR_H_

#include <string>
#include <vector>

#include "base/allocator_function.h"

namespace tidemark::cli {

// Whether the site makes mappings or thread stacks, and not blocks.
inline bool MapsMemory(Allocator allocator) {
  return allocator == Allocator::kMap || allocator == Allocator::kThread;
}

// The names that the function may have, the usual one first. Empty if it is unknown.
inline const std::vector<std::string>& NamesOf(Allocator allocator) {
  static const std::vector<std::string> names[] = {{},
                                                   {"malloc"},
                                                   {"calloc"},
                                                   {"realloc"},
                                                   {"memalign", "posix_memalign", "aligned_alloc"},
                                                   {"operator new(unsigned long)"},
                                                   {"operator new[](unsigned long)"},
                                                   {"mmap", "mremap"},
                                                   {"pthread_create", "thrd_create"}};
  return names[static_cast<size_t>(allocator)];
}

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_ALLOCATOR_H_
