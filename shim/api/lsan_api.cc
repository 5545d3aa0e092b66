// LeakSanitizer's interface, for programs that mark their intended leaks with it. Without leak
// scans it does nothing.

#include "shim/api/lsan_api.h"

#include <cerrno>
#include <cstring>

#include "host/threads/host_thread.h"
#include "include/tidemark.h"
#include "shim/export.h"
#include "shim/life_cycle.h"
#include "shim/thread_state.h"

namespace tidemark {

// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] const char* __lsan_default_suppressions();

const char* DefaultSuppressions(MetadataArena& metadata) {
  const char* text =
      __lsan_default_suppressions != nullptr ? __lsan_default_suppressions() : nullptr;
  if (text == nullptr) return "";
  const size_t bytes = std::strlen(text) + 1;
  void* copy = metadata.NewArray<char>(bytes);
  return copy != nullptr ? static_cast<char*>(std::memcpy(copy, text, bytes)) : text;
}

// A pinned block is a root until it is freed.
TIDEMARK_EXPORT void __lsan_ignore_object(const void* block) {
  Runtime& runtime = Runtime::Get();
  if (!runtime.blocks_have_trailers() || runtime.heap.SpanOf(block) == nullptr) return;
  const int host_errno = errno;
  tidemark_pin(const_cast<void*>(block));
  errno = host_errno;
}

TIDEMARK_EXPORT void __lsan_disable() {
  if (Stacks* stacks = Runtime::Get().stacks) stacks->sites().NoteIgnored();
  ++this_thread.ignores_leaks;
}

TIDEMARK_EXPORT void __lsan_enable() {
  if (this_thread.ignores_leaks > 0) --this_thread.ignores_leaks;
}

TIDEMARK_EXPORT void __lsan_register_root_region(const void* start, size_t size) {
  Runtime& runtime = Runtime::Get();
  if (runtime.blocks_have_trailers())
    runtime.registry.AddLooseRoot(Range::Sized(AddressOf(start), size));
}

TIDEMARK_EXPORT void __lsan_unregister_root_region(const void* start, size_t size) {
  Runtime::Get().registry.RemoveLooseRoot(Range::Sized(AddressOf(start), size));
}

// It takes the place of the check at exit.
TIDEMARK_EXPORT void __lsan_do_leak_check() {
  if (Runtime::Get().blocks_have_trailers()) life_cycle.OnExit();
}

TIDEMARK_EXPORT int __lsan_do_recoverable_leak_check() {
  Profiler* profiler = Runtime::Get().blocks_have_trailers() ? life_cycle.GetProfiler() : nullptr;
  return profiler != nullptr && WaitAtCallSite([&] { return profiler->FindsLeaks(); }) ? 1 : 0;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace tidemark
