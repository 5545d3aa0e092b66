#include "shim/reports/run_link.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "shim/environment.h"
#include "shim/options/output_pattern.h"

namespace tidemark {

RunLink::RunLink(std::string_view pattern) {
  std::string_view rest = TrustedVariable(kRunVariable);
  const auto take_number = [&] { return ParseNumber(TakeField(rest, ':')); };
  socket_name_.Append('\0', TakeField(rest, ':'));
  token_ = take_number();
  user_ = take_number();
  if (take_number() != HashOfPattern(pattern)) {
    Tell(RunMessage::kFinished);  // Whoever changed the pattern looks for the reports.
    token_ = 0;
  }
  device_ = take_number();
  inode_ = take_number();
}

// Not inlined: stale pointers in its buffers would be on the stack during a last leak scan.
[[gnu::noinline]] int RunLink::Tell(RunMessage::Kind kind, std::string_view text, int number,
                                    const File& attachment) const {
  if (!exists()) return ENOTCONN;
  const File socket(
      os::Call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket.is_open()) return socket.error();
  sockaddr_un address{AF_UNIX, {}};
  std::ranges::copy(socket_name_.view(), &address.sun_path[0]);
  // Once the command has ended, anyone may take its socket's name. In a user namespace, its user
  // may appear under our own id.
  ucred peer{};
  socklen_t peer_size = sizeof(peer);
  if (os::Call(SYS_connect, socket.descriptor(), &address,
               offsetof(sockaddr_un, sun_path) + socket_name_.view().size()) != 0 ||
      os::Call(SYS_getsockopt, socket.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) !=
          0 ||
      (peer.uid != user_ && peer.uid != os::Call(SYS_geteuid))) {
    return ECONNREFUSED;
  }

  RunMessage message{token_, kind, number, {}};
  text.remove_prefix(text.size() - std::min(text.size(), message.text.size()));
  std::ranges::copy(text, message.text.begin());
  iovec data{&message, offsetof(RunMessage, text) + text.size()};
  msghdr envelope{};
  envelope.msg_iov = &data;
  envelope.msg_iovlen = 1;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights{};
  if (const int descriptor = attachment.descriptor(); attachment.is_open()) {
    envelope.msg_control = rights.data();
    envelope.msg_controllen = rights.size();
    cmsghdr* header = CMSG_FIRSTHDR(&envelope);
    header->cmsg_len = CMSG_LEN(sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
  }
  return os::Call(SYS_sendmsg, socket.descriptor(), &envelope, MSG_NOSIGNAL) > 0 ? 0 : EPIPE;
}

bool RunLink::SharesDirectoryOf(std::string_view path) const {
  const Text<PATH_MAX> directory(std::string_view(path.data(), path.rfind('/') + 1));
  struct stat status {};
  return os::Call(SYS_newfstatat, AT_FDCWD, directory.c_str(), &status, 0) == 0 &&
         status.st_dev == device_ && status.st_ino == inode_;
}

}  // namespace tidemark
