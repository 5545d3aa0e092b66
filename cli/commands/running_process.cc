#include "cli/commands/running_process.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "cli/error.h"
#include "cli/report/report.h"

namespace tidemark::cli {
namespace {

constexpr size_t kMaxProcFileBytes = size_t{256} << 20;
constexpr size_t kNameSuffixDigits = 16;
constexpr size_t kMaxErrorBytes = 1000;
constexpr char kHowToStart[] =
    "restart it with 'tidemark run --leaks=report -- COMMAND', or with LD_PRELOAD=libtidemark.so.0 "
    "and TIDEMARK_OPTIONS=leaks=report";

std::vector<std::string> Words(absl::string_view line) {
  return absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

// The abstract sockets in a /proc/net/unix table that are named "tidemark.PID.RANDOM". `own_pid` is
// the pid as the process sees it, in its own pid namespace.
std::set<std::string> SocketNames(const std::string& table, const std::string& own_pid) {
  const std::string prefix = "tidemark." + own_pid + ".";
  std::set<std::string> names;
  for (absl::string_view line : absl::StrSplit(table, '\n')) {
    absl::string_view suffix = line.substr(line.rfind(' ') + 1);
    if (absl::ConsumePrefix(&suffix, "@" + prefix) && suffix.size() == kNameSuffixDigits &&
        std::all_of(suffix.begin(), suffix.end(), absl::ascii_isxdigit)) {
      names.insert(absl::StrCat(prefix, suffix));
    }
  }
  return names;
}

void SetTimeout(const Descriptor& socket, int direction, int seconds) {
  const timeval timeout = {seconds, 0};
  setsockopt(socket.number(), SOL_SOCKET, direction, &timeout, sizeof timeout);
}

// Any process can bind any abstract name, so SO_PEERCRED must confirm that the listener is `pid`.
Descriptor ConnectIfOwnedBy(pid_t pid, const std::string& name) {
  Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!connection.is_open()) throw SystemError("socket");
  SetTimeout(connection, SO_SNDTIMEO, 1);  // A full queue would block connect for ever.
  sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
  const size_t size = offsetof(sockaddr_un, sun_path) + 1 +
                      name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  ucred peer{};
  socklen_t peer_size = sizeof peer;
  if (connect(connection.number(), reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      getsockopt(connection.number(), SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) != 0 ||
      peer.pid != pid) {
    return Descriptor();
  }
  return connection;
}

}  // namespace

RunningProcess::RunningProcess(int id) : pid_(id), name_(absl::StrCat("process ", id)) {
  for (const std::string& thread : Glob(absl::StrCat("/proc/", id, "/task/*"))) {
    try {
      status_ = ReadFile(thread + "/status", kMaxProcFileBytes);
    } catch (const Error&) {
      continue;  // The thread has just ended.
    }
    pid_ = std::stoi(StatusField("Tgid"));
    if (StatusField("State").starts_with('Z')) continue;
    directory_ = thread;
    if (StatusField("Pid") == StatusField("Tgid")) break;
  }
  if (directory_.empty()) throw Error(name_ + (status_.empty() ? " does not exist" : " has ended"));
}

RunningProcess RunningProcess::Program() const {
  if (StatusField("Name") != "tidemark") return *this;
  const std::vector<std::string> words =
      absl::StrSplit(ReadFile(directory_ + "/cmdline", kMaxProcFileBytes), '\0');
  if (words.size() < 2 || words[1] != "run") return *this;
  const std::vector<std::string> children =
      Words(ReadFile(directory_ + "/children", kMaxProcFileBytes));
  return children.size() == 1 ? RunningProcess(std::stoi(children[0])) : *this;
}

// The library scans in a copy of the process, which it clones with no exit signal.
bool RunningProcess::IsSnapshot() const {
  constexpr size_t kExitSignalAfterName = 35;  // Field 38 in proc(5).
  const std::string line = ReadFile(absl::StrCat("/proc/", pid_, "/stat"), kMaxProcFileBytes);
  const std::vector<std::string> fields = Words(line.substr(line.rfind(')') + 1));
  return fields.size() > kExitSignalAfterName && fields[kExitSignalAfterName] == "0";
}

std::vector<RunningProcess> RunningProcess::Children() const {
  std::vector<RunningProcess> children;
  for (const std::string& list : Glob(absl::StrCat("/proc/", pid_, "/task/*/children"))) {
    std::vector<std::string> pids;
    try {
      pids = Words(ReadFile(list, kMaxProcFileBytes));
    } catch (const Error&) {
      continue;  // The thread has just ended.
    }
    for (const std::string& pid : pids) {
      try {
        RunningProcess child(std::stoi(pid));
        if (child.pid_ != getpid() && !child.IsSnapshot()) children.push_back(child.Program());
      } catch (const Error&) {
        continue;  // The child has ended, and has no heap left to scan.
      }
    }
  }
  return children;
}

std::vector<RunningProcess> RunningProcess::Tree() const {
  std::vector<RunningProcess> tree = {*this};
  for (size_t next = 0; next < tree.size(); ++next) {
    const std::vector<RunningProcess> children = tree[next].Children();
    tree.insert(tree.end(), children.begin(), children.end());
  }
  return tree;
}

std::string RunningProcess::Executable() const {
  std::error_code error;
  const std::string path = std::filesystem::read_symlink(directory_ + "/exe", error);
  return error ? StatusField("Name") : std::string{absl::StripSuffix(path, " (deleted)")};
}

std::string RunningProcess::StatusField(const char* name) const {
  for (absl::string_view line : absl::StrSplit(status_, '\n')) {
    if (absl::ConsumePrefix(&line, absl::StrCat(name, ":\t"))) return std::string{line};
  }
  throw Error(absl::StrCat("/proc gives no ", name, " for ", name_));
}

void RunningProcess::CheckReachable() const {
  const std::vector<std::string> users = Words(StatusField("Uid"));
  if (geteuid() != 0 && std::count(users.begin(), users.end(), std::to_string(geteuid())) == 0) {
    throw Error(absl::StrCat(name_, " belongs to another user (uid ", users.at(0),
                             "): scan it as that user, or with 'sudo tidemark scan ", pid_, "'"));
  }
  if (StatusField("State").starts_with('T')) {
    throw Error(absl::StrCat(name_, " is stopped: continue it with 'kill -CONT ", pid_, "'"));
  }
  struct stat ours, theirs;
  if (stat("/proc/self/ns/net", &ours) == 0 &&
      stat((directory_ + "/ns/net").c_str(), &theirs) == 0 && ours.st_ino != theirs.st_ino) {
    throw Error(absl::StrCat(name_, " is in another network namespace: use 'sudo nsenter --net ",
                             "--target ", pid_, " tidemark scan ", pid_, "'"));
  }
}

void RunningProcess::ExplainMissingSocket() const {
  const std::string maps = ReadFile(directory_ + "/maps", kMaxProcFileBytes);
  if (!absl::StrContains(maps, "/libtidemark.so")) {
    throw Error(name_ + " does not run on Tidemark: " + kHowToStart);
  }
  throw Error(name_ + " runs on Tidemark but takes no requests, as with leaks=off: " + kHowToStart);
}

Descriptor RunningProcess::Connect() const {
  const std::string table = ReadFile(directory_ + "/net/unix", kMaxProcFileBytes);
  const std::string own_pid = Words(StatusField("NStgid")).back();
  for (const std::string& name : SocketNames(table, own_pid)) {
    if (Descriptor connection = ConnectIfOwnedBy(pid_, name); connection.is_open()) {
      return connection;
    }
  }
  ExplainMissingSocket();
}

std::string RunningProcess::Scan(int timeout_seconds) const {
  CheckReachable();
  const Descriptor connection = Connect();
  // If this fails the process has already refused, and its reply says why.
  const std::string request = "scan\n";
  send(connection.number(), request.data(), request.size(), MSG_NOSIGNAL);

  pollfd reply = {connection.number(), POLLIN, 0};
  if (TEMP_FAILURE_RETRY(poll(&reply, 1, timeout_seconds * 1000)) == 0) {
    throw Error(absl::StrCat(name_, " did not answer in ", timeout_seconds,
                             " s: raise --timeout if its heap is large"));
  }
  SetTimeout(connection, SO_RCVTIMEO, timeout_seconds);
  std::string contents = ReadToEnd(connection, "the reply of " + name_, kMaxReportBytes);
  if (contents.empty()) throw Error(name_ + " closed the connection without a reply");
  absl::string_view message = contents;
  if (absl::ConsumePrefix(&message, "error:")) {
    throw Error(
        absl::StrCat(name_, ": ", absl::StripAsciiWhitespace(message.substr(0, kMaxErrorBytes))));
  }
  return contents;
}

}  // namespace tidemark::cli
