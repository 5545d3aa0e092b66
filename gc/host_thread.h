#ifndef TIDEMARK_GC_HOST_THREAD_H_
#define TIDEMARK_GC_HOST_THREAD_H_

#include <pthread.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "allocator/arch.h"
#include "allocator/geometry.h"

namespace tidemark {

// All that a thread holds at a function call: the other registers are dead by convention.
struct CallSite {
  std::array<uintptr_t, arch::kCalleeSavedWords> registers;
  uintptr_t stack_pointer;
};

// What a thread tells the collector about itself.
struct HostThread {
  // Call at the start of a thread whose stack has at least `bytes`. glibc puts the thread's
  // descriptor at the top, and may count it and its padding as part of the stack.
  void NoteStackSize(size_t bytes) {
    constexpr size_t kDescriptorBytes = 8 * kKiB;
    const auto top = static_cast<uintptr_t>(pthread_self());
    if (bytes > kDescriptorBytes) stack = {top - bytes + kDescriptorBytes, top};
  }

  // Call near the end of a thread. glibc keeps the stack for reuse, and clears only its far part.
  [[gnu::noinline]] void WipeDeadStack() const {
    constexpr size_t kKeptBytes = 24 * kKiB;
    const uintptr_t here = AddressOf(__builtin_frame_address(0));
    if (!stack.Contains(here)) return;
    const Range dead = stack.Intersect({here - kKeptBytes, here - 2 * arch::kRedZoneBytes - 64});
    for (uintptr_t at = AlignUp(dead.start, kWordBytes); at < dead.end; at += kWordBytes) {
      if (*At<volatile uintptr_t>(at) != 0) *At<volatile uintptr_t>(at) = 0;
    }
  }

  Range stack;  // Surely this thread's stack and nothing else. Empty if unknown.
  const CallSite* volatile waiting_at = nullptr;
  // It is in a system call of ours, but would rather be running the host's code.
  volatile bool wants_to_run = false;
  // The wrappers of waits set `in_wait`, and resume a call that a stop, and no signal of the
  // host's, cut short.
  volatile bool in_wait = false;
  volatile long result_at_stop = 0;  // Of the system call that had just returned.
};

inline constinit thread_local HostThread this_host_thread;

// Runs `wait`, which must not need any block to stay alive. Meanwhile stops scan the thread as it
// was at this call, without the stale words of scratch registers and deeper frames.
template <typename Wait>
[[gnu::always_inline]] inline auto WaitAtCallSite(Wait wait) {
  CallSite site;
  site.stack_pointer = arch::SaveCalleeRegisters(site.registers.data());
  const CallSite* outer = this_host_thread.waiting_at;
  this_host_thread.waiting_at = &site;
  const auto result = wait();
  this_host_thread.waiting_at = outer;
  return result;
}

}  // namespace tidemark

#endif  // TIDEMARK_GC_HOST_THREAD_H_
