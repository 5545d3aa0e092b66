#ifndef TIDEMARK_PROFILER_STACKS_MAPPING_LOG_H_
#define TIDEMARK_PROFILER_STACKS_MAPPING_LOG_H_

#include "base/lock.h"
#include "base/vector.h"
#include "profiler/stacks/sites.h"

namespace tidemark {

// Which site made each of the host's mappings and thread stacks. Memory that is unmapped behind
// libc's back stays listed, so check an entry against the kernel's list before trusting it.
class MappingLog {
 public:
  struct Entry {
    Range range;
    SiteId site;
    bool is_stack;
  };

  explicit MappingLog(MetadataArena& metadata) : entries_(metadata) {}

  // Replaces whatever was there.
  void Add(const Entry& entry);
  void Remove(Range range);
  // In order of address.
  void CopyTo(Vector<Entry>& copy);

  void ForEachLock(LockVisitor visit) { visit(lock_); }

 private:
  // Returns the position at which `range` belongs.
  size_t Cut(Range range) TIDEMARK_REQUIRES(lock_);
  void Insert(size_t position, const Entry& entry) TIDEMARK_REQUIRES(lock_);

  Lock lock_;
  // Highest first. The kernel hands out addresses downwards, so most additions are at the end.
  Vector<Entry> entries_ TIDEMARK_GUARDED_BY(lock_);
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_MAPPING_LOG_H_
