#ifndef TIDEMARK_CLI_COMMANDS_RUNNING_PROCESS_H_
#define TIDEMARK_CLI_COMMANDS_RUNNING_PROCESS_H_

#include <string>
#include <vector>

#include "cli/files.h"

namespace tidemark::cli {

// The target of `tidemark scan`: finds a process in /proc, and talks to its control socket.
class RunningProcess {
 public:
  // `id` may be that of any of its threads. Throws an Error if there is no such process.
  explicit RunningProcess(int id);

  // If this process is a `tidemark run`, the host that it started; otherwise this process.
  RunningProcess Program() const;

  // This process and its living descendants, parents first. The calling process is left out.
  std::vector<RunningProcess> Tree() const;

  int pid() const { return pid_; }
  // Its path or, if that cannot be read, the short name that the kernel has for it.
  std::string Executable() const;

  // /proc/PID/task/TID of the main thread or, if that has ended, of a living thread.
  const std::string& directory() const { return directory_; }

  // Requests a leak scan and returns the report's JSON. On failure, throws an Error that tells the
  // user what to do.
  std::string Scan(int timeout_seconds) const;

 private:
  std::string StatusField(const char* name) const;
  bool IsSnapshot() const;
  std::vector<RunningProcess> Children() const;
  void CheckReachable() const;
  Descriptor Connect() const;
  [[noreturn]] void ExplainMissingSocket() const;

  std::string directory_;
  std::string status_;
  int pid_;
  std::string name_;  // For messages.
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_COMMANDS_RUNNING_PROCESS_H_
