#ifndef TIDEMARK_SHIM_LINKAGE_H_
#define TIDEMARK_SHIM_LINKAGE_H_

// This library's place in the loader's symbol search order, and patches to libc for calls that
// would bypass it.

#include <cstdint>
#include <string_view>

namespace tidemark {

// Whether no object that the loader searches before ours defines `name`.
bool ComesFirst(std::string_view name);
// False if we were loaded only for a plugin, and not preloaded. Our wrappers of libc's functions
// are then not called.
bool ComesBeforeLibc();
// False if libtidemark.so and libtidemark-gc.so are both loaded, and the other comes first. This
// one then stays idle.
bool IsFirstCopy();
// Whether any loaded object links to this library and imports tidemark_region_register.
bool AnyObjectRegistersRegions();

// A library opened with RTLD_DEEPBIND finds libc's symbols before ours, and would pass our blocks
// to libc's free. This patches libc's symbol table to point to our allocation functions. Set
// `wrappers_too` to redirect the wrapped calls as well, but only once the wrappers have looked up
// libc's originals.
void RedirectLibcSymbols(bool wrappers_too);

// Overwrites a word in libc's image, even a read-only one. Does nothing if a security policy
// refuses the mprotect.
void PatchLibc(const void* word, uintptr_t value);

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_LINKAGE_H_
