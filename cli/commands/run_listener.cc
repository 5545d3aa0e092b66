#include "cli/commands/run_listener.h"

#include <absl/strings/str_join.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstring>
#include <tuple>
#include <vector>

#include "cli/error.h"
#include "shim/options/output_pattern.h"

namespace tidemark::cli {

namespace {

// Anyone may connect, and then say nothing.
constexpr size_t kMaxSilentConnections = 256;

}  // namespace

RunListener::RunListener(const std::string& pattern, const std::string& directory,
                         std::function<void(const Message&)> receive)
    : socket_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      receive_(std::move(receive)) {
  sockaddr_un address{AF_UNIX, {}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  // Given no name, the kernel picks an abstract one.
  if (bind(socket_.number(), generic, sizeof(address.sun_family)) != 0 ||
      listen(socket_.number(), SOMAXCONN) != 0 ||
      getsockname(socket_.number(), generic, &size) != 0 ||
      getrandom(&token_, sizeof(token_), 0) < 0) {
    throw SystemError("cannot open a socket for reports");
  }
  token_ |= 1;
  struct stat status {};
  stat(directory.c_str(), &status);
  setenv(kRunVariable,
         absl::StrJoin(std::tuple(std::string(&address.sun_path[1]), token_, geteuid(),
                                  HashOfPattern(pattern), status.st_dev, status.st_ino),
                       ":")
             .c_str(),
         1);
}

void RunListener::ServeUntil(int descriptor) {
  while (!Serve(descriptor, -1)) continue;
}

void RunListener::Close() {
  shutdown(socket_.number(), SHUT_RD);
  ServeFor(0);
  for (const Descriptor& connection : connections_) {
    shutdown(connection.number(), SHUT_RD);
    TryToReceive(connection);
  }
  connections_.clear();
}

bool RunListener::Serve(int descriptor, int milliseconds) {
  std::vector<pollfd> inputs = {{descriptor, POLLIN, 0}, {socket_.number(), POLLIN, 0}};
  for (const Descriptor& connection : connections_)
    inputs.push_back({connection.number(), POLLIN, 0});
  poll(inputs.data(), inputs.size(), milliseconds);
  // A limit on the rounds lets the caller see to its own input during a flood.
  for (int round = 0; round <= SOMAXCONN; ++round) {
    Descriptor accepted(accept4(socket_.number(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    const bool more = accepted.is_open();
    if (more) connections_.push_back(std::move(accepted));
    connections_.remove_if([&](const Descriptor& each) { return TryToReceive(each); });
    if (connections_.size() > kMaxSilentConnections) connections_.pop_front();
    if (!more) break;
  }
  return inputs[0].revents != 0;
}

bool RunListener::TryToReceive(const Descriptor& connection) {
  RunMessage sent{};
  iovec data{&sent, sizeof(sent)};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights{};
  msghdr envelope{};
  envelope.msg_iov = &data;
  envelope.msg_iovlen = 1;
  envelope.msg_control = rights.data();
  envelope.msg_controllen = CMSG_LEN(sizeof(int));
  const ssize_t size = recvmsg(connection.number(), &envelope, MSG_CMSG_CLOEXEC);
  if (size < 0) return errno != EAGAIN;

  int attached = -1;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&envelope))
    std::memcpy(&attached, CMSG_DATA(header), sizeof(attached));
  Descriptor attachment(attached);
  ucred peer{};
  socklen_t peer_size = sizeof(peer);
  const ssize_t text_size = size - static_cast<ssize_t>(offsetof(RunMessage, text));
  if (text_size >= 0 && sent.token == token_ &&
      getsockopt(connection.number(), SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0) {
    receive_({peer.pid, sent.kind, sent.number, std::string(sent.text.data(), text_size),
              std::move(attachment)});
  }
  return true;
}

}  // namespace tidemark::cli
