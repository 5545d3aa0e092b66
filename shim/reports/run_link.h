#ifndef TIDEMARK_SHIM_REPORTS_RUN_LINK_H_
#define TIDEMARK_SHIM_REPORTS_RUN_LINK_H_

#include <string_view>

#include "base/file.h"
#include "base/text.h"
#include "shim/options/run_protocol.h"

namespace tidemark {

// This process's side of the protocol in run_protocol.h. It keeps no descriptor open, changes
// nothing in memory and never blocks, so any thread may use it, even in a signal handler or after
// vfork.
class RunLink {
 public:
  // If the process is not under `tidemark run`, or has been given another `pattern`, nothing is
  // sent.
  explicit RunLink(std::string_view pattern);

  // Returns 0 or an errno.
  int Tell(RunMessage::Kind kind, std::string_view text = "", int number = 0,
           const File& attachment = File()) const;
  bool exists() const { return token_ != 0; }
  bool takes_reports() const { return exists() && inode_ != 0; }
  // False if `path` would not lead to where the command looks for reports, as after chroot.
  bool SharesDirectoryOf(std::string_view path) const;

 private:
  Text<32> socket_name_{};
  uint64_t token_ = 0;
  uint64_t user_ = 0;
  uint64_t device_ = 0, inode_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_REPORTS_RUN_LINK_H_
