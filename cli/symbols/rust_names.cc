#include "cli/symbols/rust_names.h"

#define HAVE_DECL_BASENAME 1  // Or libiberty declares a basename that conflicts with glibc's.
#include <absl/strings/ascii.h>
#include <libiberty/demangle.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <vector>

namespace tidemark::cli {
namespace {

bool IsRustIdentifierCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
}

// The '>' of "fn() -> u8" is not a bracket.
bool ClosesAngleBracket(std::string_view name, size_t at) {
  return name[at] == '>' && (at == 0 || name[at - 1] != '-');
}

// The position of the first `text` from `at` on that is outside angle brackets, or else the end.
size_t FindOutsideBrackets(std::string_view name, size_t at, std::string_view text) {
  for (int depth = 0; at < name.size(); ++at) {
    const bool is_arrow = name[at] == '>' && !ClosesAngleBracket(name, at);
    if (depth == 0 && !is_arrow && name.substr(at).starts_with(text)) return at;
    depth += (name[at] == '<') - ClosesAngleBracket(name, at);
  }
  return name.size();
}

// The first crate that a path or type names: "shop" for "&mut shop::Cart<T>", and none for "[T]".
std::string_view FirstCrate(std::string_view path) {
  const size_t end = path.find("::");
  if (end == std::string_view::npos) return "";
  size_t start = end;
  while (start > 0 && IsRustIdentifierCharacter(path[start - 1])) --start;
  return path.substr(start, end - start);
}

// The crate in which a v0 symbol's function is written. For a method, that is the crate of its
// `impl` block, which the demangled name leaves out. Empty for a trait's default method.
// The grammar is at https://doc.rust-lang.org/rustc/symbol-mangling/v0.html.
std::string_view DefiningCrate(std::string_view symbol) {
  for (size_t at = 2; at < symbol.size();) {
    const char tag = symbol[at++];
    if (tag == 'I') continue;  // Generic arguments, which follow the path.
    if (tag == 'N') {          // A name in a namespace, which follows its parent's path.
      ++at;
      continue;
    }
    if (tag != 'M' && tag != 'X' && tag != 'C') break;  // Two kinds of `impl`, and a crate.
    if (symbol.substr(at).starts_with('s')) {           // A disambiguator.
      at = std::min(symbol.find('_', at), symbol.size() - 1) + 1;
    }
    if (tag != 'C') continue;
    size_t length = 0;
    symbol.remove_prefix(std::from_chars(symbol.begin() + at, symbol.end(), length).ptr -
                         symbol.begin());
    return symbol.substr(symbol.starts_with('_') ? 1 : 0, length);
  }
  return "";
}

bool IsStandardCrate(std::string_view crate) {
  // __rustc holds the allocator's entry points, hashbrown implements HashMap, and the last three
  // implement backtraces.
  constexpr std::string_view kCrates[] = {"std",       "core",      "alloc",
                                          "__rustc",   "hashbrown", "panic_unwind",
                                          "addr2line", "gimli",     "miniz_oxide"};
  return std::find(std::begin(kCrates), std::end(kCrates), crate) != std::end(kCrates);
}

}  // namespace

std::optional<std::string> DemangleRust(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      rust_demangle(symbol.c_str(), DMGL_NO_OPTS), &std::free);
  if (demangled == nullptr) return std::nullopt;
  return demangled.get();
}

std::string ShortenRust(const std::string& name) {
  std::string shortened;
  std::vector<size_t> open_brackets;  // Positions in `shortened`.
  for (size_t at = 0; at < name.size(); ++at) {
    if (name.compare(at, 3, "::<") == 0 && name.compare(at, 8, "::<impl ") != 0) {
      at = FindOutsideBrackets(name, at + 3, ">");
    } else if (name[at] == '<' && at > 0 &&
               (IsRustIdentifierCharacter(name[at - 1]) || name[at - 1] == '}')) {
      at = FindOutsideBrackets(name, at + 1, ">");
      shortened += "<>";
    } else if (ClosesAngleBracket(name, at) && !open_brackets.empty()) {
      // v0 puts brackets round the type of every method. A plain path reads better without them.
      const size_t open = open_brackets.back();
      open_brackets.pop_back();
      const bool is_plain = shortened.find_first_of(" &*([", open) == std::string::npos;
      is_plain ? shortened.erase(open, 1) : shortened += '>';
    } else {
      if (name[at] == '<') open_brackets.push_back(shortened.size());
      shortened += name[at];
    }
  }
  return shortened;
}

bool IsRustStandardSymbol(const std::string& symbol) {
  const std::optional<std::string> demangled = DemangleRust(symbol);
  if (!demangled) return false;
  const bool is_v0 = symbol.starts_with("_R");
  if (is_v0 && !DefiningCrate(symbol).empty()) return IsStandardCrate(DefiningCrate(symbol));
  const std::string_view name = *demangled;
  if (!name.starts_with('<')) return IsStandardCrate(FirstCrate(name));

  // "<Type as Trait>::method". A default method is written in the trait's crate. An `impl`, which
  // comes here only from a legacy symbol, may be in the crate of either.
  const std::string_view inside = name.substr(1, FindOutsideBrackets(name, 1, ">") - 1);
  const size_t split = FindOutsideBrackets(inside, 0, " as ");
  const auto is_foreign = [](std::string_view path) {
    return !FirstCrate(path).empty() && !IsStandardCrate(FirstCrate(path));
  };
  return !is_foreign(inside.substr(split)) && (is_v0 || !is_foreign(inside.substr(0, split)));
}

}  // namespace tidemark::cli
