#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <string>

#include "profiler/control_socket.h"
#include "tests/fuzz/require.h"

namespace tidemark {
namespace {

constexpr std::string_view kReport = "{}\n";

// A control socket in this process, whose scans find nothing.
class Server final : ControlSocket::Scanner {
 public:
  Server() {
    const int listener = dup(STDERR_FILENO);  // The lowest free number, which it will take.
    close(listener);
    Require(socket_.Open() && getsockname(listener, address(), &size_) == 0, "the socket opens");
  }

  std::string Ask(std::string_view request) {
    const int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    Require(connect(connection, address(), size_) == 0, "the socket goes on listening");
    send(connection, request.data(), request.size(), MSG_NOSIGNAL);
    shutdown(connection, SHUT_WR);
    std::string reply;
    std::array<char, 256> part;
    for (ssize_t size; (size = read(connection, part.data(), part.size())) > 0;) {
      reply.append(part.data(), size);
    }
    close(connection);
    return reply;
  }

 private:
  const char* ScanInto(const File& report) override {
    report.WriteAll(kReport.data(), kReport.size());
    return nullptr;
  }
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  ControlSocket socket_{*this};
  sockaddr_un address_{};
  socklen_t size_ = sizeof(address_);
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static Server& server = *new Server;
  const std::string_view request(data, size);
  const std::string reply = server.Ask(request);
  if (request.starts_with("scan\n")) {
    Require(reply == kReport, "a scan gets the whole report");
    return 0;
  }
  Require(reply.starts_with("error: ") && reply.ends_with('\n') &&
              HasNoControlCharacters({reply.data(), reply.size() - 1}),
          "anything else gets one line of error");
  return 0;
}

}  // namespace tidemark
