#ifndef TIDEMARK_PROFILER_STACKS_FRAME_HINTS_H_
#define TIDEMARK_PROFILER_STACKS_FRAME_HINTS_H_

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/os.h"
#include "base/relaxed.h"

namespace tidemark {

// Lets forked children tell their parent which addresses they had to learn. A server that forks for
// each request would otherwise learn the same ones in every child. A child may have fewer
// privileges, so the parent takes the words as mere suggestions.
class FrameHints {
 public:
  // For the parent. Calls visit(address) for the hints that are new since the last call.
  template <typename Visit>
  void Take(Visit visit) {
    if (from_children_ == nullptr) {
      const long shared = os::Call(SYS_mmap, 0, sizeof(Shared), PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_ANONYMOUS, -1);
      if (shared > 0) from_children_ = At<Shared>(shared);
      return;
    }
    for (const size_t end = std::min(from_children_->count.get(), kCapacity); taken_ < end;
         ++taken_) {
      if (const uintptr_t address = from_children_->addresses[taken_].get()) visit(address);
    }
  }

  void AfterForkInChild() {
    to_parent_ = std::exchange(from_children_, nullptr);
    taken_ = 0;
  }

  void Give(uintptr_t address) {
    if (to_parent_ == nullptr) return;
    const size_t index = to_parent_->count.add(1) - 1;
    if (index < kCapacity) to_parent_->addresses[index].set(address);
  }

 private:
  static constexpr size_t kCapacity = 16383;
  // Relaxed: a hint that is missed costs only time, and the next child gives it again.
  struct Shared {
    Relaxed<size_t> count;
    std::array<Relaxed<uintptr_t>, kCapacity> addresses;
  };

  Shared* from_children_ = nullptr;
  Shared* to_parent_ = nullptr;
  size_t taken_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_FRAME_HINTS_H_
