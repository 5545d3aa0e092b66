#include "cli/report/json_input.h"

#include <bit>
#include <optional>

#include "cli/error.h"
#include "cli/report/json_document.h"

namespace tidemark::cli {

namespace {

constexpr JsonNode kAbsentNode;

// The path of `target`, as in ".sites[3].id". Searching for it only after an error saves storing a
// path in every value.
std::optional<std::string> PathTo(const JsonNode& target, const JsonNode& from,
                                  const JsonDocument& document) {
  if (&from == &target) return "";
  if (from.kind != JsonNode::kList && from.kind != JsonNode::kObject) return std::nullopt;
  for (size_t i = 0; i < from.size; ++i) {
    const auto rest = PathTo(target, document.Child(from, i), document);
    if (!rest) continue;
    if (from.kind == JsonNode::kList) return "[" + std::to_string(i) + "]" + *rest;
    return "." + std::string(document.Text(document.Child(from, i - 1))) + *rest;
  }
  return std::nullopt;
}

}  // namespace

void JsonValue::Parse(const std::string& text, const std::function<void(const JsonValue&)>& read) {
  const JsonDocument document = ParseJsonDocument(text);
  read(JsonValue(document.root, document));
}

bool JsonValue::Has(const char* key) const { return document_->Find(*node_, key) != nullptr; }

JsonValue JsonValue::operator[](const char* key) const {
  if (IsAbsent()) return *this;
  if (node_->kind != JsonNode::kObject) Reject("expected an object");
  const JsonNode* found = document_->Find(*node_, key);
  if (found == nullptr) Reject(std::string("the key '") + key + "' is missing");
  return {*found, *document_};
}

JsonValue JsonValue::Optional(const char* key) const {
  if (node_->kind != JsonNode::kObject && !IsAbsent()) Reject("expected an object");
  const JsonNode* found = document_->Find(*node_, key);
  return {found == nullptr || found->kind == JsonNode::kNull ? kAbsentNode : *found, *document_};
}

JsonValue JsonValue::At(size_t index) const {
  if (index >= Size()) Reject("too few entries");
  return {document_->Child(*node_, index), *document_};
}

size_t JsonValue::Size(size_t limit) const {
  if (!IsList() && !IsAbsent()) Reject("expected a list");
  if (node_->size > limit) Reject("beyond the limit of " + std::to_string(limit) + " entries");
  return node_->size;
}

void JsonValue::ForEachKey(
    const std::function<void(const std::string&, const JsonValue&)>& visit) const {
  if (node_->kind != JsonNode::kObject && !IsAbsent()) Reject("expected an object");
  for (size_t i = 0; i < node_->size; i += 2) {
    visit(std::string(document_->Text(document_->Child(*node_, i))),
          {document_->Child(*node_, i + 1), *document_});
  }
}

bool JsonValue::IsAbsent() const { return node_->kind == JsonNode::kAbsent; }

bool JsonValue::IsList() const { return node_->kind == JsonNode::kList; }

bool JsonValue::Boolean() const {
  if (node_->kind != JsonNode::kBoolean && !IsAbsent()) Reject("expected true or false");
  return node_->value != 0;
}

uint64_t JsonValue::Unsigned() const {
  if (node_->kind != JsonNode::kUnsigned && !IsAbsent()) {
    Reject("expected a whole number, zero or more");
  }
  return node_->value;
}

int64_t JsonValue::Signed() const {
  if (node_->kind == JsonNode::kUnsigned) {
    if (node_->value > INT64_MAX) Reject("too large");
  } else if (node_->kind != JsonNode::kSigned && !IsAbsent()) {
    Reject("expected a whole number");
  }
  return static_cast<int64_t>(node_->value);
}

double JsonValue::Real() const {
  if (node_->kind == JsonNode::kReal) return std::bit_cast<double>(node_->value);
  if (node_->kind == JsonNode::kSigned) return static_cast<double>(Signed());
  if (node_->kind != JsonNode::kUnsigned && !IsAbsent()) Reject("expected a number");
  return static_cast<double>(node_->value);
}

std::string JsonValue::String() const {
  if (node_->kind != JsonNode::kString && !IsAbsent()) Reject("expected a string");
  return std::string(document_->Text(*node_));
}

void JsonValue::Reject(const std::string& problem) const {
  const std::string path = PathTo(*node_, document_->root, *document_).value_or("");
  throw Error(path.empty() ? problem : path.substr(path[0] == '.' ? 1 : 0) + ": " + problem);
}

}  // namespace tidemark::cli
