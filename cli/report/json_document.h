#ifndef TIDEMARK_CLI_REPORT_JSON_DOCUMENT_H_
#define TIDEMARK_CLI_REPORT_JSON_DOCUMENT_H_

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

namespace tidemark::cli {

// A large report has tens of millions of values. A tree of nlohmann::json would make an allocation
// for each list, so values are kept in one sequence, with the children of each side by side.
struct JsonNode {
  enum Kind : uint8_t {
    kAbsent,
    kNull,
    kBoolean,
    kUnsigned,
    kSigned,
    kReal,
    kString,
    kList,
    kObject
  };

  Kind kind = kAbsent;
  uint32_t size = 0;   // Bytes or children. Those of an object are its keys and values in turn.
  uint64_t value = 0;  // A number's bits, or the position of the first byte or child.
};

struct JsonDocument {
  JsonNode root;
  std::deque<JsonNode> children;
  std::string strings;

  const JsonNode& Child(const JsonNode& parent, size_t index) const {
    return children[parent.value + index];
  }
  std::string_view Text(const JsonNode& node) const {
    return {strings.data() + node.value, node.size};
  }
  const JsonNode* Find(const JsonNode& object, std::string_view key) const {
    for (size_t i = 0; object.kind == JsonNode::kObject && i < object.size; i += 2) {
      if (Text(Child(object, i)) == key) return &Child(object, i + 1);
    }
    return nullptr;
  }
};

// Throws an Error if the text is malformed or beyond the limits.
JsonDocument ParseJsonDocument(const std::string& text);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_JSON_DOCUMENT_H_
