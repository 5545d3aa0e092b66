// Wrappers of dlopen, for RTLD_DEEPBIND plugins, and of dlclose.

#include "shim/export.h"
#include "shim/life_cycle.h"
#include "shim/linkage.h"
#include "shim/malloc/foreign_blocks.h"

namespace tidemark {

namespace {

void PrepareForPlugin(int flags) {
  if ((flags & RTLD_DEEPBIND) == 0) return;
  FindOtherAllocators();
  RedirectLibcSymbols(/*wrappers_too=*/life_cycle.has_started());
}

}  // namespace

// The loader picks the library search path by its caller's address, so these two must end in a tail
// call.
TIDEMARK_EXPORT void* dlopen(const char* name, int flags) noexcept {
  PrepareForPlugin(flags);
  return TIDEMARK_NEXT(dlopen)(name, flags);
}

TIDEMARK_EXPORT void* dlmopen(Lmid_t space, const char* name, int flags) noexcept {
  if (space == LM_ID_BASE) PrepareForPlugin(flags);
  return TIDEMARK_NEXT(dlmopen)(space, name, flags);
}

// Stacks::WatchLoader misses the loader's calls if they come through a malloc of the host's.
TIDEMARK_EXPORT int dlclose(void* handle) noexcept {
  const int result = TIDEMARK_NEXT(dlclose)(handle);
  Stacks* stacks = Runtime::Existing().stacks;
  if (stacks != nullptr && life_cycle.BelongsToThisProcess()) stacks->ForgetUnloaded();
  return result;
}

}  // namespace tidemark
