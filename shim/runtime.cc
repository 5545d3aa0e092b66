#include "shim/runtime.h"

#include "profiler/loader.h"
#include "shim/environment.h"

namespace tidemark {

Runtime::Runtime() {
  ParseOptions(
      TrustedVariable("TIDEMARK_OPTIONS"), options,
      [](std::string_view line, void*) { os::Warn(line); }, nullptr);
  if (!options.WantsReports()) return;
  MetadataArena& metadata = heap.pages().metadata;
  stacks = metadata.New<Stacks>(metadata, ModuleAround(AddressOf(&runtime_storage)));
  if (stacks == nullptr) options = {};
}

void Runtime::Make() {
  static constinit Lock lock;
  Locked locked(lock);
  if (ready_) return;
  const int host_errno = errno;
  new (&runtime_storage) Runtime;
  errno = host_errno;
  // Release: pairs with Get.
  ready_.store(true, std::memory_order_release);
}

}  // namespace tidemark
