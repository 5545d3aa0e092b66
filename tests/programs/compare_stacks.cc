// A preload that finds the stack of every malloc and realloc twice, by memoised unwinding and by
// libunwind's own walk, and aborts if they differ. At exit it prints how many it compared.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "allocator/page_heap.h"
#include "host/proc/loader.h"
#include "profiler/stacks/stacks.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" void* __libc_malloc(size_t bytes);
extern "C" void* __libc_realloc(void* block, size_t bytes);
// NOLINTEND(readability-identifier-naming)

namespace tidemark {

namespace {

constexpr size_t kFrames = 32;

Stacks* stacks = nullptr;
int (*backtrace)(void**, int) = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local TraceCache* traces = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local bool comparing = false;
Relaxed<size_t> compared;

[[gnu::constructor]] void Start() {
  auto* pages = new PageHeap(64 * kGiB);
  auto* made = new Stacks(pages->metadata, {}, kFrames);
  RuleLearner* learner = RuleLearner::Load(pages->metadata);
  backtrace = reinterpret_cast<decltype(backtrace)>(
      dlsym(dlopen("libunwind.so.8", RTLD_NOW), "unw_backtrace"));
  if (learner == nullptr || !learner->Start() || backtrace == nullptr) std::abort();
  made->UseLearner(*learner);
  stacks = made;
}

[[gnu::destructor]] void End() { std::fprintf(stderr, "compared %zu\n", compared.get()); }

void Compare(Caller caller) {
  if (stacks == nullptr || std::exchange(comparing, true)) return;
  if (traces == nullptr) traces = stacks->AcquireCache();
  stacks->WatchLoader(caller);
  std::array<Frame, kFrames + Piece::kFrames> frames;
  size_t depth = 0;
  const SiteId site = stacks->SiteOf(*traces, caller, [] { return Allocator::kMalloc; });
  stacks->sites().ForEachFrame(site, [&](Frame frame) { frames[depth++] = frame; });
  const std::span ours(frames.data(), std::min(depth, kFrames));

  std::array<void*, kFrames + 8> buffer{};
  void** const end = buffer.data() + backtrace(buffer.data(), buffer.size());
#if defined(__aarch64__)
  // There libunwind 1.6 gives the address before each return address.
  std::for_each(buffer.data(), end, [](void*& each) { each = At(AlignUp(AddressOf(each), 2)); });
#endif
  void** const theirs = std::find(buffer.data(), end, At(caller.return_address()));
  bool same = ours.size() == std::min<size_t>(kFrames, end - theirs);
  for (size_t i = 0; same && i < ours.size(); ++i) {
    const Frame frame = stacks->Resolve(AddressOf(theirs[i]));
    // We count an interrupted instruction as if it were a call.
    same = frame.module == ours[i].module && uint64_t{ours[i].address} - frame.address <= 1;
  }
  if (!same) os::Fatal("libunwind found another stack", caller.return_address());
  compared.add(1);
  comparing = false;
}

}  // namespace

}  // namespace tidemark

extern "C" void* malloc(size_t bytes) {
  tidemark::Compare(tidemark::Caller::OfThisFunction());
  return __libc_malloc(bytes);
}

extern "C" void* realloc(void* block, size_t bytes) {
  tidemark::Compare(tidemark::Caller::OfThisFunction());
  return __libc_realloc(block, bytes);
}
