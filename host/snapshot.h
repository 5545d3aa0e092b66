#ifndef TIDEMARK_HOST_SNAPSHOT_H_
#define TIDEMARK_HOST_SNAPSHOT_H_

#include <cstddef>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "base/doubt.h"
#include "base/file.h"
#include "base/vector.h"
#include "host/process.h"

namespace tidemark {

class Snapshot;

// The socket between the service thread and a snapshot. Both have the same code at the same
// addresses, so values are sent as raw bytes. After any failure, all calls fail.
class Channel {
 public:
  Channel() = default;
  // The service thread's end has an `owner`, which watches the free memory while it waits.
  explicit Channel(File socket, Snapshot* owner = nullptr)
      : socket_(std::move(socket)), owner_(owner) {}

  bool ok() const { return socket_.is_open(); }

  template <typename T>
  bool Send(const T& value) {
    return Check(socket_.WriteAll(&value, sizeof(T)));  // NOLINT(bugprone-sizeof-expression)
  }
  template <typename T>
  bool Receive(T& value) {
    return Check(Read(&value, sizeof(T)));  // NOLINT(bugprone-sizeof-expression)
  }
  template <typename T>
  bool Send(const Vector<T>& values) {
    return Send(values.size()) && Check(socket_.WriteAll(values.data(), values.size() * sizeof(T)));
  }
  template <typename T>
  bool Receive(Vector<T>& values) {
    size_t size = 0;
    return Receive(size) && Check(values.Resize(size) ? 0 : ENOMEM) &&
           Check(Read(values.data(), size * sizeof(T)));
  }

 private:
  int Read(void* buffer, size_t bytes);
  bool Check(int error) {
    if (error != 0) socket_ = File();
    return error == 0;
  }

  File socket_;
  Snapshot* owner_ = nullptr;
};

// A frozen copy of the process, made by a clone with no exit signal, so that the host's `wait` and
// SIGCHLD never see it. It has one thread, and ends with the service thread at the latest.
class Snapshot {
 public:
  explicit Snapshot(Process& process) : process_(process) {}
  ~Snapshot();

  // Runs `in_stop` in this process with the world stopped, and then `in_copy` in the copy. After
  // Doubt::kIncompleteSnapshot, try again.
  Doubt Take(absl::FunctionRef<void()> in_stop, absl::FunctionRef<void(Channel&)> in_copy);
  Channel& channel() { return channel_; }
  // Receives the Doubt that the copy sends.
  Doubt AwaitDoubt();
  // Why the channel has failed, if it has.
  Doubt Failure() const {
    return channel_.ok() ? Doubt() : ran_short_ ? Doubt::kNoHeadroom : Doubt::kSnapshotDied;
  }
  // Waits until `socket` is readable. If memory runs short meanwhile, kills the copy and returns
  // false.
  bool AwaitInput(const File& socket);
  // Call as early as possible: while the copy lives, the host's writes cause copy-on-write faults.
  void Kill();
  // Kills the copy, waits for it, and returns the signal that ended it, or 0.
  int Reap();

  // For a thread that is about to exec: the new program would get a SIGCHLD for the copy.
  static void EndAny();
  static void ResetAfterFork();

 private:
  Doubt Clone(absl::FunctionRef<void()> in_stop, absl::FunctionRef<void(Channel&)> in_copy);
  bool HasHeadroom(size_t extra_bytes);
  void LiftWithholding();
  void RestoreWithholding();
  void ListSharedRoots();
  Doubt Save();
  [[noreturn]] void RunCopy(int parent, absl::FunctionRef<void(Channel&)> in_copy);
  Doubt CheckAllWasInherited();
  Doubt Restore();

  Process& process_;
  Channel channel_;
  size_t reserve_bytes_ = 0;  // The copy is killed if the headroom falls below this.
  int64_t next_look_at_ = 0;
  bool ran_short_ = false;
  Vector<Range> saved_{process_.metadata};
  Vector<char> saved_bytes_{process_.metadata};
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_SNAPSHOT_H_
