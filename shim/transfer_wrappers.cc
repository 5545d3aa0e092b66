// Reads and writes. A signal handler makes a blocking write come back short, and makes any call on
// a socket with a timeout fail.

#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <span>

#include "shim/export.h"
#include "shim/resume.h"

extern "C" [[noreturn]] void __chk_fail();  // NOLINT(readability-identifier-naming)

namespace tidemark {

namespace {

enum Direction : short { kIn = POLLIN, kOut = POLLOUT };

int64_t Nanoseconds(timespec time) { return time.tv_sec * kSecond + time.tv_nsec; }

// Cheap enough for every read and write.
int64_t CoarseNow() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Nanoseconds(now);
}

// Waits for what is left of the socket's timeout. False, with errno set, if the call is to fail.
[[gnu::noinline]] bool AwaitReady(int socket, Direction direction, int64_t started_at) {
  timeval limit{};
  socklen_t size = sizeof(limit);
  os::Call(SYS_getsockopt, socket, SOL_SOCKET, direction == kIn ? SO_RCVTIMEO : SO_SNDTIMEO, &limit,
           &size);
  if (limit.tv_sec == 0 && limit.tv_usec == 0) return true;
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  const int64_t left =
      started_at + Nanoseconds(tick) - os::Now() +
      Nanoseconds({std::min<time_t>(limit.tv_sec, INT_MAX), limit.tv_usec * kMicrosecond});
  const timespec time{left / kSecond, left % kSecond};
  pollfd descriptor{socket, direction, 0};
  const int ready = left > 0 ? ppoll(&descriptor, 1, &time, nullptr) : 0;
  if (ready == 0) errno = EAGAIN;
  return ready > 0;
}

// Sets `cut_short` if a stop may be why it did not transfer more.
template <typename Call>
auto Transfer(int descriptor, Direction direction, Call call, bool& cut_short) {
  const int host_errno = errno;
  const int64_t started_at = CoarseNow();
  while (true) {
    const auto result = CallAndWatch(call, cut_short);
    if (!cut_short || result >= 0 || errno != EINTR) return result;
    errno = host_errno;
    if (!AwaitReady(descriptor, direction, started_at)) return result;
  }
}

template <typename Call>
auto Transfer(int descriptor, Direction direction, Call call) {
  bool cut_short = false;
  return Transfer(descriptor, direction, call, cut_short);
}

// Calls first() and then, for as long as stops cut it short, more(buffer, bytes) for the rest of
// `buffers()`, which is read only after the kernel has accepted it.
template <typename First, typename Buffers, typename More>
ssize_t TransferAll(int descriptor, Direction direction, First first, Buffers buffers, More more) {
  bool cut_short = false;
  const ssize_t transferred = Transfer(descriptor, direction, first, cut_short);
  if (!cut_short || transferred <= 0) return transferred;
  const int host_errno = errno;
  size_t total = transferred, end = 0;
  for (const iovec& buffer : buffers()) {
    for (end += buffer.iov_len; total < end;) {
      char* rest = static_cast<char*>(buffer.iov_base) + buffer.iov_len - (end - total);
      const ssize_t part = Transfer(
          descriptor, direction, [&] { return more(rest, end - total); }, cut_short);
      errno = host_errno;
      total += std::max<ssize_t>(part, 0);
      if (part <= 0 || (total < end && !cut_short)) return static_cast<ssize_t>(total);
    }
  }
  return static_cast<ssize_t>(total);
}

auto OneBuffer(const void* data, size_t bytes) {
  return [=] { return std::array{iovec{const_cast<void*>(data), bytes}}; };
}

template <typename First, typename Buffers>
ssize_t Write(int descriptor, First first, Buffers buffers) {
  return TransferAll(descriptor, kOut, first, buffers, [&](const char* rest, size_t bytes) {
    return TIDEMARK_NEXT(write)(descriptor, rest, bytes);
  });
}

template <typename First, typename Buffers>
ssize_t Send(int socket, int flags, First first, Buffers buffers) {
  return TransferAll(socket, kOut, first, buffers, [&](const char* rest, size_t bytes) {
    return TIDEMARK_NEXT(send)(socket, rest, bytes, flags & ~MSG_FASTOPEN);
  });
}

int SocketOption(int socket, int name) {
  int value = 0;
  socklen_t size = sizeof(value);
  os::Call(SYS_getsockopt, socket, SOL_SOCKET, name, &value, &size);
  return value;
}

template <typename First, typename Buffers>
ssize_t Receive(int socket, int flags, First first, Buffers buffers) {
  if ((flags & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL) return Transfer(socket, kIn, first);
  return TransferAll(socket, kIn, first, buffers, [&](char* rest, size_t bytes) {
    return SocketOption(socket, SO_TYPE) == SOCK_STREAM
               ? TIDEMARK_NEXT(recv)(socket, rest, bytes, flags)
               : 0;
  });
}

}  // namespace

TIDEMARK_EXPORT ssize_t read(int descriptor, void* data, size_t bytes) {
  return Transfer(descriptor, kIn, [&] { return TIDEMARK_NEXT(read)(descriptor, data, bytes); });
}

TIDEMARK_EXPORT ssize_t readv(int descriptor, const iovec* buffers, int count) {
  return Transfer(descriptor, kIn,
                  [&] { return TIDEMARK_NEXT(readv)(descriptor, buffers, count); });
}

TIDEMARK_EXPORT ssize_t recv(int socket, void* data, size_t bytes, int flags) {
  return Receive(
      socket, flags, [&] { return TIDEMARK_NEXT(recv)(socket, data, bytes, flags); },
      OneBuffer(data, bytes));
}

TIDEMARK_EXPORT ssize_t recvfrom(int socket, void* data, size_t bytes, int flags, sockaddr* address,
                                 socklen_t* size) {
  return Receive(
      socket, flags,
      [&] { return TIDEMARK_NEXT(recvfrom)(socket, data, bytes, flags, address, size); },
      OneBuffer(data, bytes));
}

TIDEMARK_EXPORT ssize_t recvmsg(int socket, msghdr* message, int flags) {
  return Receive(
      socket, flags, [&] { return TIDEMARK_NEXT(recvmsg)(socket, message, flags); },
      [&] { return std::span(message->msg_iov, message->msg_iovlen); });
}

TIDEMARK_EXPORT int recvmmsg(int socket, mmsghdr* messages, unsigned count, int flags,
                             timespec* time) {
  bool cut_short = false;
  const int received = Transfer(
      socket, kIn, [&] { return TIDEMARK_NEXT(recvmmsg)(socket, messages, count, flags, time); },
      cut_short);
  if (cut_short && received > 0 && static_cast<unsigned>(received) < count &&
      (flags & (MSG_WAITFORONE | MSG_DONTWAIT)) == 0) {
    // The kernel has kept the interruption as an error for the next call.
    SocketOption(socket, SO_ERROR);
  }
  return received;
}

TIDEMARK_EXPORT ssize_t __read_chk(int descriptor, void* data, size_t bytes, size_t room) {
  if (bytes > room) __chk_fail();
  return Transfer(descriptor, kIn, [&] { return TIDEMARK_NEXT(read)(descriptor, data, bytes); });
}

TIDEMARK_EXPORT ssize_t __recv_chk(int socket, void* data, size_t bytes, size_t room, int flags) {
  if (bytes > room) __chk_fail();
  return recv(socket, data, bytes, flags);
}

TIDEMARK_EXPORT ssize_t __recvfrom_chk(int socket, void* data, size_t bytes, size_t room, int flags,
                                       sockaddr* address, socklen_t* size) {
  if (bytes > room) __chk_fail();
  return recvfrom(socket, data, bytes, flags, address, size);
}

TIDEMARK_EXPORT ssize_t write(int descriptor, const void* data, size_t bytes) {
  return Write(
      descriptor, [&] { return TIDEMARK_NEXT(write)(descriptor, data, bytes); },
      OneBuffer(data, bytes));
}

TIDEMARK_EXPORT ssize_t writev(int descriptor, const iovec* buffers, int count) {
  return Write(
      descriptor, [&] { return TIDEMARK_NEXT(writev)(descriptor, buffers, count); },
      [&] { return std::span(buffers, count); });
}

TIDEMARK_EXPORT ssize_t send(int socket, const void* data, size_t bytes, int flags) {
  return Send(
      socket, flags, [&] { return TIDEMARK_NEXT(send)(socket, data, bytes, flags); },
      OneBuffer(data, bytes));
}

TIDEMARK_EXPORT ssize_t sendto(int socket, const void* data, size_t bytes, int flags,
                               const sockaddr* address, socklen_t size) {
  return Send(
      socket, flags,
      [&] { return TIDEMARK_NEXT(sendto)(socket, data, bytes, flags, address, size); },
      OneBuffer(data, bytes));
}

TIDEMARK_EXPORT ssize_t sendmsg(int socket, const msghdr* message, int flags) {
  return Send(
      socket, flags, [&] { return TIDEMARK_NEXT(sendmsg)(socket, message, flags); },
      [&] { return std::span(message->msg_iov, message->msg_iovlen); });
}

TIDEMARK_EXPORT int sendmmsg(int socket, mmsghdr* messages, unsigned count, int flags) {
  return Transfer(socket, kOut,
                  [&] { return TIDEMARK_NEXT(sendmmsg)(socket, messages, count, flags); });
}

TIDEMARK_EXPORT int accept(int socket, sockaddr* address, socklen_t* size) {
  return Transfer(socket, kIn, [&] { return TIDEMARK_NEXT(accept)(socket, address, size); });
}

TIDEMARK_EXPORT int accept4(int socket, sockaddr* address, socklen_t* size, int flags) {
  return Transfer(socket, kIn,
                  [&] { return TIDEMARK_NEXT(accept4)(socket, address, size, flags); });
}

TIDEMARK_EXPORT int connect(int socket, const sockaddr* address, socklen_t size) {
  int calls = 0;
  int kernel_error = 0;
  const int result = Transfer(socket, kOut, [&] {
    ++calls;
    const int status = TIDEMARK_NEXT(connect)(socket, address, size);
    kernel_error = errno;
    return status;
  });
  // The timeout ran out in our wait, and not in the kernel's.
  if (result != 0 && errno == EAGAIN && kernel_error == EINTR &&
      SocketOption(socket, SO_DOMAIN) != AF_UNIX) {
    errno = EINPROGRESS;
  }
  // The attempt went on while the thread was stopped.
  return result != 0 && calls > 1 && errno == EISCONN ? 0 : result;
}

}  // namespace tidemark
