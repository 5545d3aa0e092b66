#ifndef TIDEMARK_CLI_FORMATS_JSON_MEMORY_H_
#define TIDEMARK_CLI_FORMATS_JSON_MEMORY_H_

#include <string_view>
#include <vector>

#include "cli/formats/json_fields.h"

namespace tidemark::cli {

// Writes the keys of --format=json that describe the memory profile, if there is one.
class MemoryJson {
 public:
  MemoryJson(const Findings& findings, const View& view, JsonFields& json)
      : findings_(findings), view_(view), json_(json) {}

  void WriteProfile();
  void OmittedFields();
  void ChangeFields(const Findings::MemoryChange& change);

 private:
  void UsageFields(const MemoryUsage& usage, std::string_view count_key = "blocks");
  void SplitFields(const ResidentParts& parts);
  void WriteSites(std::string_view key, const std::vector<SiteUsage>& sites,
                  const std::function<HolderName(size_t site)>& holder_of);
  void WriteSiteHolder(const HolderName& holder);
  void HolderFields(const Holder& holder);
  void WriteHistory(const Findings::JudgedProcess& process);

  const Findings& findings_;
  const View& view_;
  JsonFields& json_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_JSON_MEMORY_H_
