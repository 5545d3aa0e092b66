#ifndef TIDEMARK_CLI_FORMATS_JSON_FIELDS_H_
#define TIDEMARK_CLI_FORMATS_JSON_FIELDS_H_

#include <string>
#include <string_view>
#include <unordered_map>

#include "cli/formats/json_writer.h"
#include "cli/formats/view.h"

namespace tidemark::cli {

// A JsonWriter to standard output that also writes the values that recur in --format=json.
class JsonFields : public JsonWriter {
 public:
  JsonFields();

  template <typename Entries, typename Fields>
  void Objects(std::string_view key, const Entries& entries, Fields fields) {
    List(key, entries, [&](const auto& entry) { Object(kEntry, [&] { fields(entry); }); });
  }

  void TallyFields(Tally tally);
  void WriteTally(std::string_view key, Tally tally);
  void WriteOmitted(std::string_view key, const Omitted& omitted);
  void WriteFrame(std::string_view key, const Frame* frame);
  void StackFields(const Site& site);
  void RootFields(const HolderName& holder);  // `root`, and `field` if it has one.

 private:
  std::unordered_map<const Frame*, std::string> frame_texts_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_JSON_FIELDS_H_
