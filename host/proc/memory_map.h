#ifndef TIDEMARK_HOST_PROC_MEMORY_MAP_H_
#define TIDEMARK_HOST_PROC_MEMORY_MAP_H_

#include <cstdint>
#include <span>

#include "base/addresses.h"
#include "base/doubt.h"
#include "base/file.h"
#include "base/vector.h"

namespace tidemark {

// One entry of /proc/PID/maps or smaps.
struct Mapping {
  bool is_protected() const { return !(readable && writable); }
  Range range;
  bool readable = false;
  bool writable = false;
  bool executable = false;
  bool file_backed = false;
  bool is_shared_memory = false;  // It looks like a file, but none is on disk.
  bool is_main_stack = false;
  // Private, and neither a device's nor the kernel's.
  bool may_hold_roots = false;
  // Known only from smaps.
  bool not_forked = false;
  bool wiped_on_fork = false;
  // hugetlb: if the pool runs out, a write by the parent takes the huge page from the child.
  bool from_huge_pool = false;
  size_t resident_bytes = 0;
  size_t anonymous_bytes = 0;  // The resident ones that are private to the process.
};

// The process's mappings, in order of address.
class MemoryMap {
 public:
  explicit MemoryMap(MetadataArena& metadata) : mappings_(metadata) {}

  // `file` is a maps or an smaps file.
  Doubt Read(const File& file);

  const Mapping* Find(uintptr_t address) const;
  std::span<const Mapping> Overlapping(Range range) const;
  bool Covers(Range range) const;
  bool ProtectsAnyOf(Range range) const;
  bool has_io_uring() const { return has_io_uring_; }
  bool empty() const { return mappings_.empty(); }
  const Mapping* begin() const { return mappings_.begin(); }
  const Mapping* end() const { return mappings_.end(); }

 private:
  void AddLine(std::string_view line);

  Vector<Mapping> mappings_;
  bool has_io_uring_ = false;
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_PROC_MEMORY_MAP_H_
