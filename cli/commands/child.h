#ifndef TIDEMARK_CLI_COMMANDS_CHILD_H_
#define TIDEMARK_CLI_COMMANDS_CHILD_H_

#include <functional>
#include <string>
#include <vector>

namespace tidemark::cli {

// Replaces this process with `command`. If that cannot start, throws an Error with the exit status
// that a shell would give: 127 if it is not found, else 126.
[[noreturn]] void Execute(const std::vector<std::string>& command);

// How a child process ended.
struct Ending {
  int pid;
  int exit_status;  // If `signal` is 0.
  int signal;
};

// Runs the command as a child, passes this process's signals on to it, and waits for its end.
// It waits by calling await_input(child, descriptor), which must return once that is readable.
// Throws as Execute does.
Ending RunToEnd(const std::vector<std::string>& command,
                const std::function<void(int, int)>& await_input);

// Ends this process by the signal, without a core dump of its own.
[[noreturn]] void DieBy(int signal);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_COMMANDS_CHILD_H_
