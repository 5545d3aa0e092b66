#ifndef TIDEMARK_CLI_COMMANDS_ROSTER_H_
#define TIDEMARK_CLI_COMMANDS_ROSTER_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands/child.h"
#include "cli/commands/run_listener.h"

namespace tidemark::cli {

// Follows the processes of a run by their messages, to find those that were never checked.
class Roster {
 public:
  struct Unchecked {
    int pid;
    std::string program;
    std::string reason;
    bool running = false;
  };

  // A report that a process says it has saved.
  struct Saved {
    int pid;
    std::string program;
  };

  void Receive(const RunListener::Message& message);
  // Tells it how the process that the command started has ended.
  void NoteEnding(const Ending& ending, const std::string& program);

  // Some process has forked, and its child has not been heard from.
  bool ExpectsChildren() const { return unheard_children_ > 0; }
  std::vector<Unchecked> ListUnchecked() const;
  const std::map<std::string, Saved>& saved() const { return saved_; }

 private:
  struct Entry {
    std::string program;
    bool owes_report = false;
    std::string next_program;  // What it has set out to execute, until that starts.
    std::string label{};       // Of its last report.
  };

  void Finish(int pid, const std::string& label);
  void Start(int pid, const std::string& program, bool forked);
  // Nothing if the process was checked.
  std::optional<Unchecked> Judge(int pid, const Entry& entry, bool running) const;

  std::map<int, Entry> entries_;
  std::vector<Unchecked> replaced_;     // Their pids have been used again.
  std::map<std::string, Saved> saved_;  // By label.
  Unchecked first_dropped_{};
  size_t dropped_ = 0;
  int unheard_children_ = 0;
  Ending first_{};
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_COMMANDS_ROSTER_H_
