#include "shim/runtime.h"

#include "host/proc/loader.h"
#include "shim/environment.h"
#include "shim/linkage.h"

namespace tidemark {

Runtime::Runtime() : is_the_malloc(ComesFirst("malloc") && ComesFirst("free")) {
  if (!IsFirstCopy()) return;
  ParseOptions(
      TrustedVariable("TIDEMARK_OPTIONS"), options,
      [](std::string_view line, void*) { os::Warn(line); }, nullptr);
  if (!options.WantsReports()) return;
  if (!ComesBeforeLibc()) {
    os::Warn("no reports are written: the library was not preloaded or linked to the program");
    options = {};
    return;
  }
  MetadataArena& metadata = heap.pages().metadata;
  stacks =
      metadata.New<Stacks>(metadata, ModuleAround(AddressOf(&runtime_storage)), options.frames);
  if (stacks == nullptr || !stacks->sites().is_usable()) {
    stacks = nullptr;
    options = {};
  }
  heap.pages().counts_span_bytes = blocks_have_trailers();
}

void Runtime::Make() {
  static constinit Lock lock;
  Locked locked(lock);
  if (ready_) return;
  const int host_errno = errno;
  new (&runtime_storage) Runtime;
  errno = host_errno;
  // Release, paired with Get: the constructor's writes must be visible before the flag is.
  ready_.store(true, std::memory_order_release);
}

}  // namespace tidemark
