#include "host/threads/signal_stack.h"

#include <unistd.h>

#include <cstring>

#include "base/os.h"
#include "host/threads/host_thread.h"
#include "host/threads/signal_action.h"

namespace tidemark {

namespace {

// Large, because the host's SA_ONSTACK handlers also run on our stack if the host has set a signal
// stack on some other thread but not on this one.
constexpr size_t kSignalStackBytes = 256 * kKiB;
constexpr size_t kStopHandlerBytes = kKiB;
// The most stack that a host handler is assumed to use.
constexpr size_t kHostHandlerBytes = 24 * kKiB;
constexpr unsigned kAutoDisarm = 1U << 31;  // glibc's headers lack SS_AUTODISARM.

size_t FrameBytes() { return sysconf(_SC_MINSIGSTKSZ); }

bool IsSet(const stack_t& stack) { return (stack.ss_flags & SS_DISABLE) == 0; }

stack_t CurrentSignalStack() {
  stack_t stack{nullptr, SS_DISABLE, 0};
  os::Call(SYS_sigaltstack, nullptr, &stack);
  return stack;
}

}  // namespace

void SignalStack::Enable(MetadataArena& memory) {
  if (memory_.exchange(&memory) != nullptr) return;
  if (IsSet(CurrentSignalStack())) host_handlers::NoteSignalStack(/*small=*/false);
  host_handlers::Enable();
}

void SignalStack::Provide() {
  const void* stack = own_.empty() ? memory_.load()->Allocate(kSignalStackBytes) : nullptr;
  if (stack == nullptr) return;
  own_ = Range::Sized(AddressOf(stack), kSignalStackBytes);
  Settle(CurrentSignalStack(), /*is_temporary=*/false);
}

void SignalStack::Withdraw() {
  if (own_.empty()) return;
  const stack_t none{nullptr, SS_DISABLE, 0};
  if (CurrentSignalStack().ss_sp == At(own_.start) &&
      os::Call(SYS_sigaltstack, &none, nullptr) != 0)
    return;
  memory_.load()->Free(At(std::exchange(own_, {}).start), kSignalStackBytes);
}

int SignalStack::Exchange(const stack_t* wanted, stack_t* old) {
  // Block signals until Settle has run: meanwhile the kernel may have no signal stack, or a tiny
  // one.
  const bool blocks = wanted != nullptr && !own_.empty();
  const uint64_t mask = blocks ? os::ChangeSignalMask(SIG_BLOCK, os::kAllSignals) : 0;
  const long result = os::Call(SYS_sigaltstack, wanted, old);
  if (result == 0 && old != nullptr && !own_.empty() && old->ss_sp == At(own_.start)) {
    const int in_use = IsSet(displaced_) ? old->ss_flags & SS_ONSTACK : 0;
    *old = {displaced_.ss_sp, displaced_.ss_flags | in_use, displaced_.ss_size};
  }
  if (result == 0 && wanted != nullptr)
    Settle(wanted != old ? *wanted : CurrentSignalStack(), /*is_temporary=*/old != nullptr);
  if (blocks) os::ChangeSignalMask(SIG_SETMASK, mask);
  return static_cast<int>(-result);
}

// Some programs give the kernel a local array, and return. They get no signal, but a stop would
// write over their frames. One that is going to put the old stack back is taken at its word, and
// so is one that asks for SS_AUTODISARM: its handlers may switch away, and leave their frames.
void SignalStack::Settle(const stack_t& of_host, bool is_temporary) {
  const size_t room = IsSet(of_host) ? of_host.ss_size : 0;
  const size_t for_stop = FrameBytes() + kStopHandlerBytes;
  const bool is_local = room != 0 && this_host_thread.stack.Contains(AddressOf(of_host.ss_sp));
  const bool may_be_dead = is_local && !is_temporary && (of_host.ss_flags & kAutoDisarm) == 0 &&
                           room <= kSignalStackBytes;
  const bool displaces = (room < for_stop || may_be_dead) && !own_.empty();
  was_ever_local_ |= is_local && !displaces;
  if (room != 0)
    host_handlers::NoteSignalStack(!displaces &&
                                   room < FrameBytes() + kHostHandlerBytes + for_stop);
  in_kernel_ = displaces ? own_ : Range::Sized(AddressOf(of_host.ss_sp), room);
  displaced_ = IsSet(of_host) ? of_host : stack_t{nullptr, SS_DISABLE, 0};
  const stack_t ours{At(own_.start), 0, own_.size()};
  if (displaces) os::Call(SYS_sigaltstack, &ours, nullptr);
}

// A stop may arrive as soon as it is unblocked, and its frame may not fit below the host's handler.
// So switch to our stack first. The kernel then puts the frame at the top of the host's signal
// stack, where only dead frames are.
void SignalStack::LeaveBy(void (*jump)(__jmp_buf_tag*, int), __jmp_buf_tag* target,
                          int value) const {
  if (own_.empty() || in_kernel_ == own_) {
    os::ChangeSignalMask(SIG_UNBLOCK, kStopSignalBit);
    return jump(target, value);
  }
  // All that the jump needs is copied first: after the switch, any signal may overwrite this frame.
  struct alignas(16) Copy {
    void (*jump)(__jmp_buf_tag*, int);
    int value;
    __jmp_buf_tag target;
  };
  Copy* copy = new (At(own_.end - sizeof(Copy))) Copy{jump, value, {}};
  // Without the saved mask, a buffer may be shorter than its type.
  std::memcpy(
      &copy->target, target,
      target->__mask_was_saved != 0 ? sizeof(*target) : offsetof(__jmp_buf_tag, __saved_mask));
  const auto leave = [](void* argument) {
    Copy& copied = *static_cast<Copy*>(argument);
    os::ChangeSignalMask(SIG_UNBLOCK, kStopSignalBit);
    copied.jump(&copied.target, copied.value);
  };
  arch::CallOnStack(copy, leave, AddressOf(copy));
}

void SignalStack::MoveToOwn(void (*work)(void*)) {
  if (own_.empty()) return;
  struct Move {
    SignalStack& self;
    void (*work)(void*);
    uint64_t mask;
  } move{*this, work, os::ChangeSignalMask(SIG_BLOCK, os::kAllSignals)};
  const auto on_own = [](void* argument) {
    const Move& wanted = *static_cast<Move*>(argument);
    // The kernel may have had the only pointer to the host's stack.
    const volatile uintptr_t left = std::exchange(wanted.self.in_kernel_, wanted.self.own_).start;
    const stack_t ours{At(wanted.self.own_.start), 0, wanted.self.own_.size()};
    os::Call(SYS_sigaltstack, &ours, nullptr);
    os::ChangeSignalMask(SIG_SETMASK, wanted.mask & ~kStopSignalBit);
    wanted.work(At(left));
  };
  arch::CallOnStack(&move, on_own, own_.end);
}

void SignalStack::Unblock() {
  if ((CurrentSignalStack().ss_flags & SS_ONSTACK) != 0) return;
  late_stops_seen_ = late_stops_.get();
  os::ChangeSignalMask(SIG_UNBLOCK, kStopSignalBit);
}

}  // namespace tidemark
