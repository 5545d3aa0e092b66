// Wrappers of the calls by which a program ends without running exit handlers, so that it still
// gets its last leak scan.

#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "host/threads/signal_action.h"
#include "shim/export.h"
#include "shim/life_cycle.h"

namespace tidemark {

namespace {

// Whether `signal` would end the process at once if this thread received it.
bool IsFatal(int signal) {
  constexpr uint64_t kHarmless = SignalBit(SIGCHLD) | SignalBit(SIGCONT) | SignalBit(SIGURG) |
                                 SignalBit(SIGWINCH) | SignalBit(SIGSTOP) | SignalBit(SIGTSTP) |
                                 SignalBit(SIGTTIN) | SignalBit(SIGTTOU);
  // Whoever sends SIGKILL wants no delay.
  if (signal <= 0 || signal >= NSIG || signal == SIGKILL) return false;
  const uint64_t blocked = os::ChangeSignalMask(SIG_BLOCK, 0);
  return (SignalBit(signal) & (kHarmless | blocked)) == 0 &&
         SignalAction::Of(signal).handler == nullptr;
}

bool ScansLeaks() { return Runtime::Existing().blocks_have_trailers(); }

// Calls `end`, which returns if the process lives on. It may also return in a forked child.
template <typename End>
[[gnu::noinline]] int FinishBefore(Ending ending, End end) {
  const int process = os::ProcessId();
  const bool finished = life_cycle.OnEnding(ending);
  const int result = end();
  if (finished && os::ProcessId() == process) life_cycle.CancelEnding();
  return result;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
TIDEMARK_EXPORT void _exit(int status) {
  life_cycle.OnEnding(Ending::kExit);
  TIDEMARK_NEXT(_exit)(status);
  __builtin_unreachable();
}

TIDEMARK_EXPORT void _Exit(int status) noexcept { _exit(status); }
// NOLINTEND(readability-identifier-naming)

// libc's daemon ends the parent with a call that no wrapper sees.
TIDEMARK_EXPORT int daemon(int keep_directory, int keep_streams) noexcept {
  return FinishBefore(Ending::kDetach,
                      [&] { return TIDEMARK_NEXT(daemon)(keep_directory, keep_streams); });
}

// A handler of SIGABRT may jump out of abort, and the process would then live on unnoticed.
TIDEMARK_EXPORT void abort() noexcept {
  if (ScansLeaks() && !SignalAction::Of(SIGABRT).has_handler())
    life_cycle.OnEnding(Ending::kSignal);
  TIDEMARK_NEXT(abort)();
  __builtin_unreachable();
}

TIDEMARK_EXPORT int raise(int signal) noexcept {
  const auto send = [=] { return TIDEMARK_NEXT(raise)(signal); };
  return ScansLeaks() && IsFatal(signal) ? FinishBefore(Ending::kSignal, send) : send();
}

TIDEMARK_EXPORT int kill(pid_t process, int signal) noexcept {
  const auto send = [=] { return TIDEMARK_NEXT(kill)(process, signal); };
  return ScansLeaks() && process == os::ProcessId() && IsFatal(signal)
             ? FinishBefore(Ending::kSignal, send)
             : send();
}

}  // namespace tidemark
