#include "cli/report/json_document.h"

#include <bit>
#include <charconv>
#include <nlohmann/json.hpp>
#include <vector>

#include "cli/error.h"

namespace tidemark::cli {
namespace {

constexpr size_t kMaxDepth = 16;
constexpr size_t kMaxStringBytes = 4 << 20;
constexpr size_t kMaxCauseBytes = 200;  // The parser quotes a whole token.

class DocumentBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit DocumentBuilder(std::string_view text) : text_(text) {}

  JsonDocument Finish() && {
    document_.root = pending_.front();
    return std::move(document_);
  }

  bool null() override { return Add(JsonNode::kNull, 0); }
  bool boolean(bool value) override { return Add(JsonNode::kBoolean, value); }
  bool number_integer(int64_t value) override { return Add(JsonNode::kSigned, value); }
  bool number_unsigned(uint64_t value) override { return Add(JsonNode::kUnsigned, value); }
  bool number_float(double value, const std::string&) override {
    return Add(JsonNode::kReal, std::bit_cast<uint64_t>(value));
  }
  bool binary(binary_t&) override { return null(); }
  bool key(std::string& text) override { return string(text); }
  bool start_object(size_t) override { return Enter(); }
  bool start_array(size_t) override { return Enter(); }
  bool end_object() override { return Leave(JsonNode::kObject); }
  bool end_array() override { return Leave(JsonNode::kList); }

  bool string(std::string& text) override {
    if (text.size() > kMaxStringBytes) Refuse(kMaxStringBytes, "bytes in a string");
    document_.strings += text;
    return Add(JsonNode::kString, document_.strings.size() - text.size(), text.size());
  }

  bool parse_error(size_t position, const std::string&,
                   const nlohmann::json::exception& error) override {
    if (text_.find_first_not_of(" \t\r\n") == text_.npos) throw Error("it is empty");
    if (text_.find('\0') != text_.npos) {
      throw Error("it holds zero bytes, as UTF-16 and compressed files do; save it as plain UTF-8");
    }
    if (position > text_.size()) {
      throw Error("it is cut short after " + std::to_string(text_.size()) + " bytes");
    }
    const std::string what = error.what();  // Starts with the exception's id, in brackets.
    throw Error("invalid JSON at byte " + std::to_string(position) + ": " +
                what.substr(what.find(' ') + 1, kMaxCauseBytes));
  }

 private:
  [[noreturn]] static void Refuse(size_t limit, const char* unit) {
    throw Error("beyond the limit of " + std::to_string(limit) + " " + unit);
  }

  bool Add(JsonNode::Kind kind, uint64_t value, size_t size = 0) {
    pending_.push_back({kind, static_cast<uint32_t>(size), value});
    return true;
  }

  bool Enter() {
    if (starts_.size() == kMaxDepth) Refuse(kMaxDepth, "levels of nesting");
    starts_.push_back(pending_.size());
    return true;
  }

  bool Leave(JsonNode::Kind kind) {
    const size_t first = document_.children.size();
    for (size_t i = starts_.back(); i < pending_.size(); ++i) {
      document_.children.push_back(pending_[i]);
    }
    pending_.resize(starts_.back());
    starts_.pop_back();
    return Add(kind, first, document_.children.size() - first);
  }

  std::string_view text_;
  JsonDocument document_;
  std::vector<JsonNode> pending_;  // The children of the lists and objects that are still open.
  std::vector<size_t> starts_;     // Where each of those begins in `pending_`.
};

// Reads brackets, whole numbers and plain ASCII strings, which are nearly all of a report, several
// times as fast as nlohmann's parser. It passes each other value to that parser. On malformed text
// it gives false or throws, and does not say where.
class QuickScanner {
 public:
  QuickScanner(const std::string& text, DocumentBuilder& builder)
      : at_(text.c_str()), end_(at_ + text.size()), builder_(builder) {}

  bool ScanDocument() { return ScanValue() && Peek() == '\0' && at_ == end_; }

 private:
  static bool IsSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
  static bool EndsWord(char c) {
    return c == ',' || c == ']' || c == '}' || c == '\0' || IsSpace(c);
  }

  // Every loop stops at the string's final zero byte.
  char Peek() {
    while (IsSpace(*at_)) ++at_;
    return *at_;
  }

  bool Take(char wanted) {
    if (Peek() != wanted) return false;
    ++at_;
    return true;
  }

  bool ScanValue() {
    if (Take('[')) return builder_.start_array(0) && ScanEntries(']') && builder_.end_array();
    if (Take('{')) return builder_.start_object(0) && ScanEntries('}') && builder_.end_object();
    return Peek() == '"' ? ScanString() : ScanWord();
  }

  bool ScanEntries(char closing) {
    if (Take(closing)) return true;
    do {
      if (closing == '}' && !(Peek() == '"' && ScanString() && Take(':'))) return false;
      if (!ScanValue()) return false;
    } while (Take(','));
    return Take(closing);
  }

  bool ScanString() {
    const char* const start = at_++;
    bool plain = true;
    for (; *at_ != '"'; ++at_) {
      plain &= *at_ >= ' ' && *at_ <= '~' && *at_ != '\\';
      if (*at_ == '\\') ++at_;
      if (*at_ == '\0') return false;
    }
    ++at_;
    if (!plain) return nlohmann::json::sax_parse(start, at_, &builder_);
    std::string text(start + 1, at_ - 1);
    return builder_.string(text);
  }

  bool ScanWord() {
    const char* const start = at_;
    while (!EndsWord(*at_)) ++at_;
    uint64_t number = 0;
    const auto [stop, error] = std::from_chars(start, at_, number);
    if (stop == at_ && error == std::errc() && (*start != '0' || at_ == start + 1)) {
      return builder_.number_unsigned(number);
    }
    return nlohmann::json::sax_parse(start, at_, &builder_);
  }

  const char* at_;
  const char* end_;
  DocumentBuilder& builder_;
};

}  // namespace

JsonDocument ParseJsonDocument(const std::string& text) {
  try {
    DocumentBuilder builder(text);
    if (QuickScanner(text, builder).ScanDocument()) return std::move(builder).Finish();
  } catch (const Error&) {
    // The full parser finds the same problem, and its place.
  }
  DocumentBuilder builder(text);
  nlohmann::json::sax_parse(text, &builder);
  return std::move(builder).Finish();
}

}  // namespace tidemark::cli
