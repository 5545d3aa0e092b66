#include "profiler/suppression_check.h"

#include <link.h>
#include <sys/mman.h>

#include <climits>
#include <csignal>
#include <string_view>

#include "base/text.h"
#include "host/proc/loader.h"
#include "profiler/report/stack_json.h"

namespace tidemark {

namespace {

[[noreturn]] void BecomeCommand(const char* library, const char* suppressions, const File& question,
                                const File& answer) {
  os::Call(SYS_dup3, question.descriptor(), 0, 0);
  os::Call(SYS_dup3, answer.descriptor(), 1, 0);
  os::Call(SYS_lseek, 0, 0, SEEK_SET);
  if (library != nullptr) {
    const std::string_view directory(library, std::string_view(library).rfind('/') + 1);
    const Text<PATH_MAX + 32> flag("--suppressions=", suppressions);
    const char* arguments[] = {"tidemark", "match-suppressions", "/proc/self/fd/0",
                               suppressions[0] != '\0' ? flag.c_str() : nullptr, nullptr};
    const char* environment[] = {nullptr};
    // The command's directory relative to the library: in a build tree, in an installation, and in
    // a multiarch installation. libtidemark-gc.so lies one folder further down.
    for (const char* place : {"", "../bin/", "../../bin/", "../../../bin/"}) {
      os::Call(SYS_execve, Text<PATH_MAX>(directory, place, "tidemark").c_str(), &arguments[0],
               &environment[0]);
    }
  }
  while (true) os::Call(SYS_exit_group, 1);
}

}  // namespace

const char* SuppressionCheck::PathOfLibrary() {
  dl_find_object self;
  return FindObject(reinterpret_cast<uintptr_t>(&BecomeCommand), self) ? self.dlfo_link_map->l_name
                                                                       : nullptr;
}

void SuppressionCheck::AskAboutNewSites(const ScanResult& result) {
  if (!has_any() || !answers_.Resize(stacks_.sites().size())) return;
  Vector<SiteId> sites(metadata_);
  for (const auto& site : result.sites) {
    if (site.lost.blocks != 0 && answers_[site.id] == Answer::kNotAsked) sites.PushBack(site.id);
  }
  failed_ = !sites.empty() && !Ask(sites);
}

int SuppressionCheck::WriteQuestion(const File& file, std::span<const SiteId> sites) const {
  JsonWriter json(file);
  StackWriter stacks(json, stacks_, metadata_);
  bool whole = true;
  json.Object("", [&] {
    json.String("suppressions", text_);
    json.Array("sites", [&] {
      for (const SiteId id : sites) stacks.WriteSite(id, {}, /*started_at=*/0);
    });
    whole = stacks.WriteTables();
  });
  return whole ? json.Finish() : ENOMEM;
}

// The answer has a line "ID yes" or "ID no" for each site that the command is sure of.
bool SuppressionCheck::Ask(std::span<const SiteId> sites) {
  const File question(os::Call(SYS_memfd_create, &"tidemark"[0], MFD_CLOEXEC));
  const File answer(os::Call(SYS_memfd_create, &"tidemark"[0], MFD_CLOEXEC));
  if (!answer.is_open() || WriteQuestion(question, sites) != 0) return false;
  // If the host ignores SIGCHLD, there would be no status to wait for.
  const std::array<uint64_t, 4> default_action{};
  os::Call(SYS_rt_sigaction, SIGCHLD, &default_action, nullptr, kWordBytes);
  const long pid = os::Call(SYS_clone, SIGCHLD);
  if (pid == 0) BecomeCommand(library_, path_, question, answer);
  int status = -1;
  if (pid < 0 || os::Call(SYS_wait4, pid, &status, 0, nullptr) != pid || status != 0) return false;
  for (const SiteId site : sites) answers_[site] = Answer::kUnknown;
  return answer.ForEachLine([&](std::string_view line) {
    const size_t site = ParseNumber(TakeField(line));
    if (site < answers_.size())
      answers_[site] = line == "no" ? Answer::kUnsuppressed : Answer::kSuppressed;
  });
}

}  // namespace tidemark
