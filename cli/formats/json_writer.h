#ifndef TIDEMARK_CLI_FORMATS_JSON_WRITER_H_
#define TIDEMARK_CLI_FORMATS_JSON_WRITER_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace tidemark::cli {

// Writes JSON as it goes, so that a document may be larger than memory. Each key of the document,
// and each entry of a list directly under one, gets a line. Inside a list, pass kEntry as the key.
class JsonWriter {
 public:
  static constexpr std::string_view kEntry = {};

  explicit JsonWriter(std::function<void(const std::string&)> sink) : sink_(std::move(sink)) {}

  template <typename Fill>
  void Document(Fill fill) {
    Object(kEntry, fill);
    sink_(std::exchange(buffer_, {}) + "\n");
  }

  template <typename Fill>
  void Object(std::string_view key, Fill fill) {
    Nest(key, '{', '}', /*lines=*/depth_ == 0, fill);
  }

  // Calls `write` with each of `entries`.
  template <typename Entries, typename Write>
  void List(std::string_view key, const Entries& entries, Write write) {
    Nest(key, '[', ']', /*lines=*/depth_ == 1, [&] {
      for (const auto& entry : entries) write(entry);
    });
  }

  // The same, with a line for each entry at any depth.
  template <typename Entries, typename Write>
  void LongList(std::string_view key, const Entries& entries, Write write) {
    Nest(key, '[', ']', /*lines=*/true, [&] {
      for (const auto& entry : entries) write(entry);
    });
  }

  template <typename Entries>
  void Numbers(std::string_view key, const Entries& numbers) {
    List(key, numbers, [&](uint64_t number) { Number(kEntry, number); });
  }

  template <typename Entries>
  void Strings(std::string_view key, const Entries& texts) {
    List(key, texts, [&](const std::string& text) { String(kEntry, text); });
  }

  void Number(std::string_view key, uint64_t number) { Raw(key, std::to_string(number)); }
  void Real(std::string_view key, double number);
  void Boolean(std::string_view key, bool value) { Raw(key, value ? "true" : "false"); }
  void Null(std::string_view key) { Raw(key, "null"); }
  void String(std::string_view key, std::string_view text) { Raw(key, Quote(text)); }
  void Raw(std::string_view key, std::string_view json);

  static std::string Quote(std::string_view text);  // `text` is valid UTF-8.

 private:
  template <typename Fill>
  void Nest(std::string_view key, char open, char close, bool lines, Fill fill) {
    Raw(key, {&open, 1});
    const bool outer_lines = std::exchange(lines_, lines);
    is_first_ = true;
    ++depth_;
    fill();
    --depth_;
    buffer_ += close;
    is_first_ = false;
    lines_ = outer_lines;
  }

  std::function<void(const std::string&)> sink_;
  std::string buffer_;
  size_t depth_ = 0;
  bool is_first_ = true;  // Of the innermost list or object.
  bool lines_ = false;    // Whether each of its entries gets a line.
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_JSON_WRITER_H_
