#ifndef TIDEMARK_CLI_REPORT_JSON_INPUT_H_
#define TIDEMARK_CLI_REPORT_JSON_INPUT_H_

#include <cstdint>
#include <functional>
#include <string>

namespace tidemark::cli {

struct JsonDocument;
struct JsonNode;

// A value in a JSON document. Asking for a key that it lacks, or a type that it does not have,
// throws an Error that says where, as in "sites[3].id: expected a number".
class JsonValue {
 public:
  // Calls `read` with the document's root, unless the text is malformed or beyond the limits.
  static void Parse(const std::string& text, const std::function<void(const JsonValue&)>& read);

  bool Has(const char* key) const;
  JsonValue operator[](const char* key) const;
  // If the key is missing or null, gives an absent value. That reads as zero, false or empty, and
  // so do all its keys.
  JsonValue Optional(const char* key) const;
  JsonValue At(size_t index) const;
  size_t Size(size_t limit = SIZE_MAX) const;  // Of a list.
  void ForEachKey(const std::function<void(const std::string&, const JsonValue&)>& visit) const;

  bool IsAbsent() const;
  bool IsList() const;
  bool Boolean() const;
  uint64_t Unsigned() const;
  int64_t Signed() const;
  double Real() const;
  std::string String() const;

  [[noreturn]] void Reject(const std::string& problem) const;

 private:
  JsonValue(const JsonNode& node, const JsonDocument& document)
      : node_(&node), document_(&document) {}

  const JsonNode* node_;
  const JsonDocument* document_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_JSON_INPUT_H_
