#include "cli/commands/roster.h"

#include <absl/strings/str_cat.h>

#include <cstring>
#include <fstream>

#include "cli/text.h"

namespace tidemark::cli {

namespace {

// A zombie has no threads left but its first.
bool IsRunning(int pid) {
  std::ifstream status(absl::StrCat("/proc/", pid, "/status"));
  bool running = false;
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("State:"))
      running = !line.starts_with("State:\tZ") && !line.starts_with("State:\tX");
    if (line.starts_with("Threads:"))
      return running || (line != "Threads:\t1" && line != "Threads:\t0");
  }
  return false;
}

}  // namespace

void Roster::Receive(const RunListener::Message& message) {
  using enum RunMessage::Kind;
  const int pid = message.sender;
  if (message.kind == kStarted || message.kind == kForked)
    Start(pid, message.text, message.kind == kForked);
  if (message.kind == kForking) ++unheard_children_;
  if (message.kind == kForked) --unheard_children_;
  if (message.kind == kFinished) Finish(pid, message.text);
  if (message.kind == kDropped && dropped_++ == 0)
    first_dropped_ = {pid, entries_[pid].program, ""};
  if (message.kind == kResumed) {
    Finish(pid, "");
    entries_[pid].owes_report = true;
  }
  if (message.kind == kExecuting) entries_[pid].next_program = message.text;
  if (message.kind == kExecFailed) entries_[pid].next_program.clear();
  // The child may have been quicker.
  if (message.kind == kSpawned)
    entries_.try_emplace(message.number, Entry{"", false, message.text});
}

void Roster::Finish(int pid, const std::string& label) {
  Entry& entry = entries_[pid];
  saved_.erase(entry.label);
  entry = {entry.program, false, "", label};
  if (!label.empty()) saved_[label] = {pid, entry.program};
}

void Roster::Start(int pid, const std::string& program, bool forked) {
  Entry& entry = entries_[pid];
  const bool expected = !forked && !entry.next_program.empty();
  if (const auto earlier = expected ? std::nullopt : Judge(pid, entry, /*running=*/false))
    replaced_.push_back(*earlier);
  entry = {program, true, ""};
}

void Roster::NoteEnding(const Ending& ending, const std::string& program) {
  first_ = ending;
  entries_.try_emplace(ending.pid, Entry{"", false, program});
}

std::vector<Roster::Unchecked> Roster::ListUnchecked() const {
  std::vector<Unchecked> all = replaced_;
  if (dropped_ != 0) {
    all.insert(all.begin(), first_dropped_)->reason =
        Count(dropped_, "forked descendant") +
        ", this one first, lost blocks and kept no report, because of max_reports";
  }
  for (const auto& [pid, entry] : entries_) {
    if (!entry.owes_report && entry.next_program.empty()) continue;
    if (const auto found = Judge(pid, entry, pid != first_.pid && IsRunning(pid)))
      all.push_back(*found);
  }
  return all;
}

std::optional<Roster::Unchecked> Roster::Judge(int pid, const Entry& entry, bool running) const {
  const bool executed = !entry.next_program.empty();
  if (!executed && !entry.owes_report) return std::nullopt;
  const std::string reason =
      running ? "it was still running when the command ended"
      : pid == first_.pid && first_.signal != 0
          ? absl::StrCat("it was killed by signal ", first_.signal, " (", strsignal(first_.signal),
                         "), and wrote no report at its end")
      : executed ? "it ran without Tidemark's leak scans, as a static or setuid program does, or "
                   "one whose environment was cleared"
                 : "it wrote no report at its end, probably because a signal killed it";
  return Unchecked{pid, executed ? entry.next_program : entry.program, reason, running};
}

}  // namespace tidemark::cli
