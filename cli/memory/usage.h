#ifndef TIDEMARK_CLI_MEMORY_USAGE_H_
#define TIDEMARK_CLI_MEMORY_USAGE_H_

#include <cstddef>
#include <cstdint>
#include <tuple>

#include "cli/report/tally.h"

namespace tidemark::cli {

// Blocks or mappings, the bytes that were asked for, and how many of those are resident.
struct MemoryUsage {
  Tally tally;
  uint64_t resident_bytes = 0;

  void Add(const MemoryUsage& more) {
    tally += more.tally;
    resident_bytes = Plus(resident_bytes, more.resident_bytes);
  }
};

struct SiteUsage : MemoryUsage {
  size_t site = 0;
};

// Orders for sorting, largest first.
inline bool MoreResident(const MemoryUsage& a, const MemoryUsage& b) {
  return std::tie(a.resident_bytes, a.tally.bytes, a.tally.blocks) >
         std::tie(b.resident_bytes, b.tally.bytes, b.tally.blocks);
}
inline bool MoreBytes(const MemoryUsage& a, const MemoryUsage& b) {
  return a.tally.Exceeds(b.tally);
}

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_MEMORY_USAGE_H_
