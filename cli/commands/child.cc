#include "cli/commands/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "cli/error.h"
#include "cli/files.h"

namespace tidemark::cli {
namespace {

constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;

// Returns errno.
int TryToExecute(std::vector<std::string> command) {
  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  execvp(words[0], words.data());
  return errno;
}

Error StartError(const std::string& program, int cause) {
  return Error("cannot run " + program + ": " + std::strerror(cause),
               cause == ENOENT ? kNotFound : kNotExecutable);
}

// Blocks all signals for its lifetime, so that they queue up for Next().
class HeldSignals {
 public:
  HeldSignals() {
    sigfillset(&all_);
    sigprocmask(SIG_BLOCK, &all_, &inherited_mask_);
    // Were SIGCHLD ignored, the child's status would be discarded.
    inherited_child_action_ = std::signal(SIGCHLD, SIG_DFL);
  }
  HeldSignals(const HeldSignals&) = delete;

  // Discards pending signals: they were meant for the child, which has ended.
  ~HeldSignals() {
    const timespec no_wait{};
    while (sigtimedwait(&all_, nullptr, &no_wait) > 0) continue;
    RestoreInherited();
  }

  void RestoreInherited() const {
    std::signal(SIGCHLD, inherited_child_action_);
    sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
  }

  // It is readable while a signal is pending.
  Descriptor Watch() const {
    Descriptor pending(signalfd(-1, &all_, SFD_CLOEXEC));
    if (!pending.is_open()) throw SystemError("signalfd");
    return pending;
  }

  siginfo_t Next() const {
    siginfo_t signal{};
    TEMP_FAILURE_RETRY(sigwaitinfo(&all_, &signal));
    return signal;
  }

 private:
  sigset_t all_, inherited_mask_;
  sighandler_t inherited_child_action_;
};

pid_t Start(const std::vector<std::string>& command, const HeldSignals& signals) {
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw SystemError("pipe");
  const Descriptor failure(ends[0]);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // We could not forward a SIGKILL to the child.
    if (getppid() != parent) raise(SIGKILL);
    signals.RestoreInherited();
    const int cause = TryToExecute(command);
    _exit(write(ends[1], &cause, sizeof cause) > 0 ? kNotFound : kNotExecutable);
  }
  close(ends[1]);
  if (child < 0) throw SystemError("fork");
  int cause = 0;
  if (read(failure.number(), &cause, sizeof cause) <= 0) return child;
  waitpid(child, nullptr, 0);
  throw StartError(command[0], cause);
}

// Signals from the terminal reach the whole foreground group, so the child has them already. The
// exception is a hang-up, which goes only to the session leader. A signal that the child sent must
// not be echoed back to it.
bool ShouldPassOn(const siginfo_t& signal, pid_t child) {
  if (signal.si_code != SI_KERNEL) return signal.si_pid != child;
  if (signal.si_signo == SIGALRM) return true;  // From a timer set before we were executed.
  return (signal.si_signo == SIGHUP || signal.si_signo == SIGCONT) && getsid(0) == getpid();
}

bool AsksToStop(int signal) { return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU; }

}  // namespace

void Execute(const std::vector<std::string>& command) {
  const int cause = TryToExecute(command);
  throw StartError(command[0], cause);
}

Ending RunToEnd(const std::vector<std::string>& command,
                const std::function<void(int, int)>& await_input) {
  const HeldSignals signals;
  const Descriptor pending = signals.Watch();
  const pid_t child = Start(command, signals);
  bool asked_to_stop = false, child_stopped = false;
  while (true) {
    await_input(child, pending.number());
    const siginfo_t signal = signals.Next();
    asked_to_stop |= AsksToStop(signal.si_signo);
    const bool is_about_child = signal.si_signo == SIGCHLD && signal.si_code > 0;
    if (!is_about_child && ShouldPassOn(signal, child)) {
      if (signal.si_code == SI_QUEUE) {
        sigqueue(child, signal.si_signo, signal.si_value);
      } else {
        kill(child, signal.si_signo);
      }
    }
    for (int status = 0; waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;) {
      if (WIFEXITED(status)) return {child, WEXITSTATUS(status), 0};
      if (WIFSIGNALED(status)) return {child, 0, WTERMSIG(status)};
      child_stopped = WIFSTOPPED(status);
    }
    // The shell's job control watches this process, so suspend it along with the child. Do not if
    // only the child was signalled: its sender would never send us SIGCONT.
    if (asked_to_stop && child_stopped) {
      asked_to_stop = child_stopped = false;
      raise(SIGSTOP);
    }
  }
}

void DieBy(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  _exit(128 + signal);  // A container's first process cannot signal itself.
}

}  // namespace tidemark::cli
