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

// A report reads the headers of the libraries whose globals hold blocks.
TIDEMARK_EXPORT int dlclose(void* handle) noexcept {
  Stacks* stacks = life_cycle.BelongsToThisProcess() ? Runtime::Existing().stacks : nullptr;
  if (stacks != nullptr) stacks->BeginUnloading();
  const int result = TIDEMARK_NEXT(dlclose)(handle);
  if (stacks != nullptr) stacks->EndUnloading();
  return result;
}

}  // namespace tidemark
