#ifndef TIDEMARK_CLI_COMMANDS_RUN_LISTENER_H_
#define TIDEMARK_CLI_COMMANDS_RUN_LISTENER_H_

#include <functional>
#include <list>
#include <string>

#include "cli/files.h"
#include "shim/options/run_protocol.h"

namespace tidemark::cli {

// The command's side of the protocol in run_protocol.h.
class RunListener {
 public:
  struct Message {
    int sender;  // Its pid, as this process sees it.
    RunMessage::Kind kind;
    int number;
    std::string text;
    Descriptor attachment;
  };

  // Sets the variable that tells the library where to connect. `directory` is where reports go, or
  // empty if the library must write them all itself.
  RunListener(const std::string& pattern, const std::string& directory,
              std::function<void(const Message&)> receive);

  // Passes messages to `receive` until `descriptor` is readable.
  void ServeUntil(int descriptor);
  void ServeFor(int milliseconds) { Serve(-1, milliseconds); }
  // Refuses further messages, and passes on those that were already sent.
  void Close();

 private:
  // True if `descriptor` is readable.
  bool Serve(int descriptor, int milliseconds);
  // False if the connection's message has not come yet.
  bool TryToReceive(const Descriptor& connection);

  const Descriptor socket_;
  uint64_t token_ = 0;
  const std::function<void(const Message&)> receive_;
  std::list<Descriptor> connections_;  // Oldest first, which keeps each sender's messages in order.
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_COMMANDS_RUN_LISTENER_H_
