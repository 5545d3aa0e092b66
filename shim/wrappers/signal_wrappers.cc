// Wrappers of calls that would reveal or disturb our signal stacks and the stop signal.

#include <ucontext.h>

#include <csetjmp>
#include <csignal>

#include "host/threads/host_thread.h"
#include "shim/export.h"
#include "shim/thread_state.h"

namespace tidemark {

TIDEMARK_EXPORT int sigaltstack(const stack_t* wanted, stack_t* old) noexcept {
  return Status(this_host_thread.signal_stack.Exchange(wanted, old));
}

TIDEMARK_EXPORT int sigaction(int signal, const struct sigaction* wanted,
                              struct sigaction* old) noexcept {
  return host_handlers::ChangeAction(TIDEMARK_NEXT(sigaction), signal, wanted, old);
}

// A fiber's stack may be too small for the stop signal, so provide a signal stack if the thread has
// none: libc started it, or it predates the first region. This must end in a tail call, so that the
// saved context is the caller's.
TIDEMARK_EXPORT int swapcontext(ucontext_t* from, const ucontext_t* to) noexcept {
  this_thread.ProvideSignalStack();
  return TIDEMARK_NEXT(swapcontext)(from, to);
}

// The longjmp family. They are declared under other names with asm labels, since _FORTIFY_SOURCE
// makes glibc's headers rename them all to __longjmp_chk.
using Jump = void(__jmp_buf_tag*, int);
#define TIDEMARK_WRAP_JUMP(name, symbol)                                       \
  TIDEMARK_EXPORT void name(__jmp_buf_tag* target, int value) asm(symbol);     \
  void name(__jmp_buf_tag* target, int value) {                                \
    const SignalStack& stack = this_host_thread.signal_stack;                  \
    if (stack.IsLeftBy(target))                                                \
      stack.LeaveBy(NextDefinition<Jump, "siglongjmp">::Get(), target, value); \
    NextDefinition<Jump, symbol>::Get()(target, value);                        \
  }

TIDEMARK_WRAP_JUMP(LongJump, "longjmp")
TIDEMARK_WRAP_JUMP(BareLongJump, "_longjmp")
TIDEMARK_WRAP_JUMP(SignalLongJump, "siglongjmp")
TIDEMARK_WRAP_JUMP(CheckedLongJump, "__longjmp_chk")

}  // namespace tidemark
