#ifndef TIDEMARK_PROFILER_REPORT_MEMORY_SPLIT_H_
#define TIDEMARK_PROFILER_REPORT_MEMORY_SPLIT_H_

#include <array>
#include <string_view>

#include "profiler/scan/census.h"

namespace tidemark {

// The process's resident bytes, by what they are used for. docs/memory.md explains the parts.
struct MemorySplit {
  enum Part : uint8_t {
    kLive,
    kLeaked,
    kRounding,
    kGaps,
    kFree,
    kMetadata,
    kRegions,
    kMappings,
    kStacks,
    kGlobals,
    kFiles,
    kPartCount
  };
  static constexpr std::array<std::string_view, kPartCount> kNames{
      "live",    "leaked",   "rounding", "gaps",    "free", "metadata",
      "regions", "mappings", "stacks",   "globals", "files"};

  // Sets the parts of the malloc heap.
  void SetHeapParts(const Census::Totals& totals, uint64_t leaked_bytes);
  // Sets the others, and fills `by_site` with the host's mappings. False if the kernel will not
  // say.
  bool MeasureOtherParts(const Heaps& heaps, MappingLog& log, SiteMap<Usage>& by_site);

  std::array<uint64_t, kPartCount> parts{};
  uint64_t high_water_bytes = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_REPORT_MEMORY_SPLIT_H_
