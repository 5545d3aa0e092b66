// Wrappers of the calls by which libunwind, when it works for us, would disturb the host.

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "profiler/stacks/rule_learner.h"
#include "shim/export.h"

namespace tidemark {

// It would unblock libc's reserved signals, and RuleLearner has blocked every signal already.
// libunwind saves the mask before it takes any of its locks, and restores it afterwards.
TIDEMARK_EXPORT int sigprocmask(int how, const sigset_t* signals, sigset_t* old) noexcept {
  if (RuleLearner::in_libunwind()) return 0;
  if (RuleLearner::IsInLibunwind(AddressOf(__builtin_return_address(0))))
    RuleLearner::NoteHostsLock(/*is_taken=*/old != nullptr);
  return TIDEMARK_NEXT(sigprocmask)(how, signals, old);
}

// libunwind tries it as it starts, and systemd's usual seccomp filter forbids it.
TIDEMARK_EXPORT int mincore(void* address, size_t bytes, unsigned char* pages) noexcept {
  return RuleLearner::in_libunwind() ? Status(ENOSYS)
                                     : TIDEMARK_NEXT(mincore)(address, bytes, pages);
}

// libunwind would keep the numbers of descriptors in our table, and use them on the host's threads
// if the host unwinds too. Without a pipe, it opens one when it needs it.
TIDEMARK_EXPORT int pipe2(int descriptors[2], int flags) noexcept {
  return RuleLearner::in_libunwind() ? Status(EMFILE) : TIDEMARK_NEXT(pipe2)(descriptors, flags);
}

}  // namespace tidemark
