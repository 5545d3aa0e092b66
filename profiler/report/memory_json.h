#ifndef TIDEMARK_PROFILER_REPORT_MEMORY_JSON_H_
#define TIDEMARK_PROFILER_REPORT_MEMORY_JSON_H_

#include "profiler/report/json_writer.h"
#include "profiler/report/memory_profile.h"
#include "profiler/stacks/stacks.h"

namespace tidemark {

// Writes a report's keys about memory and growth. docs/report-format.md describes them.
class MemoryWriter {
 public:
  // Sets `named[site]` for each site that it names. Times count from `started_at`.
  MemoryWriter(JsonWriter& json, const MemoryProfile& profile, Stacks& stacks, MemoryReader reader,
               Vector<bool>& named, int64_t started_at)
      : json_(json),
        profile_(profile),
        stacks_(stacks),
        reader_(reader),
        named_(named),
        started_at_(started_at) {}

  void Write();

 private:
  void WriteSplit();
  void WriteHolders();
  void WritePeak();
  void WriteHistory();
  void WriteGrowing();
  void WriteRoots(const Root& first, const Root& last);
  void WriteRoot(std::string_view key, const Root& root, uintptr_t word);
  void WriteUsageFields(SiteId site, const Usage& usage);
  template <typename Entries>
  void WriteUsages(std::string_view key, const Entries& entries);
  void NameSite(std::string_view key, SiteId site);

  JsonWriter& json_;
  const MemoryProfile& profile_;
  Stacks& stacks_;
  const MemoryReader reader_;
  Vector<bool>& named_;
  const int64_t started_at_;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_REPORT_MEMORY_JSON_H_
