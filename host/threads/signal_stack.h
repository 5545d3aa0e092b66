#ifndef TIDEMARK_HOST_THREADS_SIGNAL_STACK_H_
#define TIDEMARK_HOST_THREADS_SIGNAL_STACK_H_

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdint>

#include "base/metadata_arena.h"
#include "base/os.h"
#include "base/relaxed.h"
#include "host/threads/host_handlers.h"
#include "host/threads/signal_action.h"

namespace tidemark {

// Gives a thread room for the stop signal's frame, which takes up to 12 KiB, more than a fiber's
// stack may have to spare. The thread has a signal stack of ours unless the host sets one that is
// large enough, and not a local array. The host's calls of sigaltstack do not see ours.
class SignalStack {
 public:
  // Call if the process's threads may be stopped. The stacks come from `memory`, and are not roots.
  static void Enable(MetadataArena& memory);
  static bool enabled() { return memory_ != nullptr; }
  static Range AllMemory() { return enabled() ? memory_.load()->mapped() : Range{}; }

  // Call when a stop times out. A thread may have left a host handler by an exception, with the
  // stop signal still blocked; each thread then unblocks it in UnblockIfLate.
  static void NoteLateThread() {
    if (host_handlers::BlockStops()) late_stops_.add(1);
  }

  // The functions below that change the signal stack or mask act on the calling thread.
  void Provide();
  void Withdraw();
  Range own() const { return own_; }
  // Whether the kernel has had a local array as the signal stack. The thread may then run there,
  // above its live frames, even when the kernel no longer says so.
  bool was_ever_local() const { return was_ever_local_; }
  // sigaltstack, as the host sees it. Returns 0 or an errno.
  int Exchange(const stack_t* wanted, stack_t* old);
  // Whether a jump from here to `target` would leave a handler that blocks stops.
  bool IsLeftBy(const __jmp_buf_tag* target) const {
    return in_kernel_.Contains(AddressOf(__builtin_frame_address(0))) &&
           host_handlers::BlockStops() && !in_kernel_.Contains(arch::StackPointerIn(target));
  }
  // Unblocks stops, and calls jump(target, value).
  void LeaveBy(void (*jump)(__jmp_buf_tag*, int), __jmp_buf_tag* target, int value) const;
  // Whether this is a handler that blocks stops, because its stack is too small for them.
  bool HoldsOffStops() const {
    return in_kernel_.Contains(AddressOf(__builtin_frame_address(0))) && in_kernel_ != own_ &&
           (os::ChangeSignalMask(SIG_BLOCK, 0) & kStopSignalBit) != 0;
  }
  // For such a handler, if it will never return: makes our stack the signal stack, unblocks stops,
  // and calls `work` there.
  void MoveToOwn(void (*work)(void*));
  void UnblockIfLate() {
    if (late_stops_seen_ != late_stops_.get()) [[unlikely]] {
      Unblock();
    }
  }

 private:
  void Settle(const stack_t& of_host, bool is_temporary);
  void Unblock();

  // Sequentially consistent: a reader must not see the arena half constructed.
  static inline constinit std::atomic<MetadataArena*> memory_ = nullptr;
  static inline constinit Relaxed<uint32_t> late_stops_;
  Range own_;
  Range in_kernel_;      // The signal stack that the kernel has: ours or the host's.
  stack_t displaced_{};  // What the host has set, while the kernel has ours.
  uint32_t late_stops_seen_ = 0;
  bool was_ever_local_ = false;
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_THREADS_SIGNAL_STACK_H_
