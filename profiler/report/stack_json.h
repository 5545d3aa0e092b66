#ifndef TIDEMARK_PROFILER_REPORT_STACK_JSON_H_
#define TIDEMARK_PROFILER_REPORT_STACK_JSON_H_

#include "profiler/report/json_writer.h"
#include "profiler/report/ledger.h"
#include "profiler/stacks/stacks.h"

namespace tidemark {

void WriteFrame(JsonWriter& json, std::string_view key, Frame frame);

// Writes sites, and then just the pieces, frames and modules that those use, in the form that the
// command can turn into names. docs/report-format.md describes it.
class StackWriter {
 public:
  StackWriter(JsonWriter& json, const Stacks& stacks, MetadataArena& metadata)
      : json_(json), stacks_(stacks), pieces_(metadata), frames_(metadata) {}

  // One entry of "sites". Its times count from `started_at`.
  void WriteSite(SiteId id, const Ledger::OfSite& site, int64_t started_at);
  // After all sites. False if memory ran out at any point.
  bool WriteTables();

 private:
  struct Nothing {};
  // Numbers the ids that are used in the order of their first use.
  using Numbering = SiteMap<Nothing>;
  static size_t NumberOf(Numbering& numbering, uint32_t id) {
    const Numbering::Entry& entry = numbering[id];
    return numbering.lost_elements() ? 0 : &entry - numbering.begin();
  }
  void WriteModules();

  JsonWriter& json_;
  const Stacks& stacks_;
  Numbering pieces_;
  Numbering frames_;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_REPORT_STACK_JSON_H_
