#include "cli/symbols/function_names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string_view>
#include <utility>

#include "cli/symbols/rust_names.h"

namespace tidemark::cli {
namespace {

constexpr std::string_view kOperator = "operator";

bool IsIdentifierCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Longest first, so that the first match is the whole operator.
constexpr std::string_view kOperatorSymbols[] = {
    " delete[]", " co_await", " delete", " new[]", " new", "\"\" ", "<=>", "<<=", ">>=", "->*",
    "\"\"",      "()",        "[]",      "->",     "++",   "--",    "<<",  ">>",  "<=",  ">=",
    "==",        "!=",        "&&",      "||",     "+=",   "-=",    "*=",  "/=",  "%=",  "^=",
    "&=",        "|=",        "+",       "-",      "*",    "/",     "%",   "^",   "&",   "|",
    "~",         "!",         "=",       "<",      ">",    ","};

bool IsOperatorKeyword(const std::string& name, size_t at) {
  return name.compare(at, kOperator.size(), kOperator) == 0 &&
         (at == 0 || !IsIdentifierCharacter(name[at - 1])) &&
         !IsIdentifierCharacter(name[at + kOperator.size()]);
}

// The length of the operator name that starts at `at`, or 0 if there is none or it is a conversion.
// These need care: "operator<" has an unpaired bracket, the '<' of "operator+<int>" is not part of
// the operator, and the space in "operator new" does not end a return type.
size_t OperatorLength(const std::string& name, size_t at) {
  if (!IsOperatorKeyword(name, at)) return 0;
  const size_t start = at + kOperator.size();
  for (const std::string_view symbol : kOperatorSymbols) {
    if (name.compare(start, symbol.size(), symbol) != 0) continue;
    // Only a literal's suffix can follow at once: "operator newton" is a conversion, and Clang's
    // "operator<<int>" is a template of operator<.
    if (symbol[0] != '"' && IsIdentifierCharacter(name[start + symbol.size()])) continue;
    return kOperator.size() + symbol.size();
  }
  return 0;
}

// The position after the bracket that closes the one at `at`.
size_t SkipBrackets(const std::string& name, size_t at) {
  int round = 0, angle = 0;
  do {
    if (const size_t length = OperatorLength(name, at)) {
      at += length;
      continue;
    }
    const char c = name[at++];
    round += (c == '(' || c == '[') - (c == ')' || c == ']');
    // Inside round brackets, '<' and '>' may be comparisons.
    if (round == 0) angle += (c == '<') - (c == '>');
  } while (at < name.size() && (round > 0 || angle > 0));
  return at;
}

size_t SkipQualifiers(const std::string& name, size_t at) {
  for (std::string_view qualifier : {" const", " volatile", " &&", " &"}) {
    const size_t end = at + qualifier.size();
    if (name.compare(at, qualifier.size(), qualifier) == 0 && !IsIdentifierCharacter(name[end])) {
      at = end;
    }
  }
  return at;
}

}  // namespace

bool IsMangled(const std::string& symbol) {
  return symbol.starts_with("_Z") || (symbol.starts_with("_R") && DemangleRust(symbol));
}

std::string DemangleExactly(const std::string& symbol) {
  // Rust comes first, since its legacy symbols are also valid C++ ones.
  if (const std::optional<std::string> name = DemangleRust(symbol)) return *name;
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  return demangled != nullptr ? demangled.get() : symbol;
}

std::string Demangle(const std::string& symbol) {
  std::string name = symbol.substr(0, symbol.find('@'));
  if (!IsMangled(name)) {
    for (const char* suffix :
         {".cold", ".constprop.", ".isra.", ".llvm.", ".lto_priv.", ".part."}) {
      name.resize(std::min(name.find(suffix), name.size()));
    }
    return name.starts_with("__GI_") ? name.substr(5) : name;  // glibc's internal aliases.
  }
  name = DemangleExactly(name);
  return name.substr(0, name.find(" [clone "));
}

std::string Shorten(const std::string& name) {
  const std::string plain = absl::StrReplaceAll(
      name,
      {{"(anonymous namespace)::", ""}, {"std::__cxx11::", "std::"}, {"std::__1::", "std::"}});
  std::string shortened;
  int braces = 0;              // As in "{unnamed type#1}".
  bool in_conversion = false;  // In the type of "operator char const*()".
  for (size_t at = 0; at < plain.size();) {
    const char c = plain[at];
    if (const size_t length = OperatorLength(plain, at)) {
      shortened.append(plain, at, length);
      at += length;
      if (plain.compare(at, 2, " <") == 0) ++at;
    } else if (in_conversion && c == '(' && plain.compare(at, 2, "()") != 0) {
      const size_t start = std::exchange(at, SkipBrackets(plain, at));  // As in "void (*)(int)".
      shortened.append(plain, start, at - start);
    } else if (c == '<' || c == '(' || c == '[') {
      at = SkipBrackets(plain, at);
      if (c == '<') shortened += "<>";
      if (c == '(') at = SkipQualifiers(plain, at);
      if (c == '(') in_conversion = false;
    } else if (c == ' ' && braces == 0 && !in_conversion) {
      shortened.clear();  // That was the return type.
      ++at;
    } else {
      in_conversion = in_conversion || IsOperatorKeyword(plain, at);
      braces += (c == '{') - (c == '}');
      shortened += plain[at++];
    }
  }
  return shortened.empty() ? name : shortened;
}

std::string ShortName(const std::string& symbol, const std::string& file) {
  const bool is_rust = DemangleRust(symbol) || file.ends_with(".rs");
  return is_rust ? ShortenRust(Demangle(symbol)) : Shorten(Demangle(symbol));
}

}  // namespace tidemark::cli
