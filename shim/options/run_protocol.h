#ifndef TIDEMARK_SHIM_OPTIONS_RUN_PROTOCOL_H_
#define TIDEMARK_SHIM_OPTIONS_RUN_PROTOCOL_H_

#include <array>
#include <cstdint>

namespace tidemark {

// How the processes under `tidemark run` talk to it. They say when they start and end, so that it
// can name those that were never checked, and they hand it the reports that they cannot write
// themselves.
//
// The variable holds "SOCKET:TOKEN:USER:PATTERN:DEVICE:INODE": the name of an abstract
// SOCK_SEQPACKET socket; a secret that keeps other users out; the id of the user who listens; the
// HashOfPattern of `output`; and the identity of the directory that reports go to, or zeros if the
// command writes none. Each connection carries one message, and gets no answer.
inline constexpr char kRunVariable[] = "TIDEMARK_RUN";

// Only the used part of `text` is sent, without a terminator.
struct RunMessage {
  enum Kind : uint32_t {
    kStarted,  // A program has started; `text` is its path.
    kForking,  // The next is about to come from a child.
    kForked,   // `text` is the path of its program.
    // It is ending. If it has saved a report, `text` is that report's label: what stands for "%p"
    // in
    // its path.
    kFinished,
    kDropped,    // It has findings, and keeps no report because of max_reports.
    kResumed,    // It lives on after kFinished.
    kExecuting,  // `text` names the program.
    kExecFailed,
    kSpawned,  // `number` is the child's pid, and `text` names its program.
    // `text` is a label. It comes with a descriptor of the report, or with none to have that
    // removed.
    kReport,
  };

  uint64_t token;
  Kind kind;
  int32_t number;
  std::array<char, 512> text;
};

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_OPTIONS_RUN_PROTOCOL_H_
