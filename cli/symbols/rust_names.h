#ifndef TIDEMARK_CLI_SYMBOLS_RUST_NAMES_H_
#define TIDEMARK_CLI_SYMBOLS_RUST_NAMES_H_

#include <optional>
#include <string>

namespace tidemark::cli {

// Demangles a symbol of either of Rust's schemes, legacy ("_ZN...") or v0 ("_R..."), without its
// hashes. Gives nullopt for any other symbol.
std::optional<std::string> DemangleRust(const std::string& symbol);

// Drops the generic arguments of a demangled name, so that both schemes give much the same result:
// "<shop::Cart<u8>>::fill::<u32>" is "shop::Cart<>::fill". A trait's method keeps its type and its
// trait, as in "<shop::Cart<> as core::clone::Clone>::clone".
std::string ShortenRust(const std::string& name);

// Whether the mangled symbol is that of a function written in Rust's standard library, whatever
// types it was instantiated with.
bool IsRustStandardSymbol(const std::string& symbol);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_RUST_NAMES_H_
