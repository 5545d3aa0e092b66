#ifndef TIDEMARK_GC_MEMORY_LIMIT_H_
#define TIDEMARK_GC_MEMORY_LIMIT_H_

#include <cstddef>

#include "gc/file.h"

namespace tidemark {

// The least of the machine's memory and the limits of the process's cgroups, version 1 or 2.
// `proc` is the directory /proc, and `cgroups` the path that they are mounted under.
size_t MemoryLimit(const File& proc, const char* cgroups = "/sys/fs/cgroup");

size_t ResidentBytes(const File& proc);

}  // namespace tidemark

#endif  // TIDEMARK_GC_MEMORY_LIMIT_H_
