#ifndef TIDEMARK_PROFILER_SUPPRESSION_CHECK_H_
#define TIDEMARK_PROFILER_SUPPRESSION_CHECK_H_

#include <span>

#include "absl/functional/function_ref.h"
#include "host/snapshot.h"
#include "profiler/scan/scan_result.h"
#include "profiler/stacks/stacks.h"

namespace tidemark {

// Finds out which sites the suppressions match. The library cannot symbolize, so it asks the
// `tidemark` command that was installed with it, and remembers the answers.
class SuppressionCheck {
 public:
  // `path` names a file of suppressions, and `text` holds more. Either may be empty.
  SuppressionCheck(MetadataArena& metadata, const Stacks& stacks, const char* path,
                   const char* text)
      : metadata_(metadata), stacks_(stacks), path_(path), text_(text), answers_(metadata) {}

  bool has_any() const { return path_[0] != '\0' || text_[0] != '\0'; }
  // Call only in a snapshot, where the host cannot notice the child process.
  void AskAboutNewSites(const ScanResult& result);
  // Whether the command has failed since the last call.
  bool TakeFailure() { return std::exchange(failed_, false); }

  // Both are false for a site that was not asked about, or whose names could not all be read.
  bool IsSuppressed(SiteId site) const { return AnswerFor(site) == Answer::kSuppressed; }
  bool IsUnsuppressed(SiteId site) const {
    return !has_any() || AnswerFor(site) == Answer::kUnsuppressed;
  }

  // Carry the answers from the snapshot to the service thread.
  bool Send(Channel& channel) const { return channel.Send(answers_) && channel.Send(failed_); }
  bool Receive(Channel& channel) { return channel.Receive(answers_) && channel.Receive(failed_); }

 private:
  enum class Answer : uint8_t { kNotAsked, kUnknown, kSuppressed, kUnsuppressed };

  static const char* PathOfLibrary();
  Answer AnswerFor(SiteId site) const {
    return site < answers_.size() ? answers_[site] : Answer::kNotAsked;
  }
  int WriteQuestion(const File& file, std::span<const SiteId> sites) const;
  bool Ask(std::span<const SiteId> sites);

  MetadataArena& metadata_;
  const Stacks& stacks_;
  const char* const path_;
  const char* const text_;
  // Found early: a snapshot discards the malloc heap, where the loader keeps some of its tables.
  const char* const library_ = has_any() ? PathOfLibrary() : nullptr;
  Vector<Answer> answers_;  // By site.
  bool failed_ = false;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_SUPPRESSION_CHECK_H_
