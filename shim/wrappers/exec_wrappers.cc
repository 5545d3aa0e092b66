// Wrappers of the calls that start a program. An exec ends the current one, so that gets its last
// leak scan. It must also not overlap a stop or leave a snapshot behind.

#include <spawn.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>
#include <cstring>

#include "host/snapshot.h"
#include "host/threads/world.h"
#include "shim/export.h"
#include "shim/life_cycle.h"

namespace tidemark {

namespace {

// Shells try each directory of PATH in turn, and the attempts that find no file need no scan.
bool IsBoundToFail(const char* path) {
  const long result = os::Call(SYS_faccessat, AT_FDCWD, path, F_OK);
  return result == -EFAULT || (result == -ENOENT && std::strchr(path, '/') != nullptr);
}

// `program` is what `tidemark run` calls the process if the new program never reports.
template <typename Call>
int ExecProgram(const char* program, Call exec) {
  const bool is_ours = life_cycle.BelongsToThisProcess();
  const bool matters = Runtime::Existing().blocks_have_trailers() && !IsBoundToFail(program);
  const bool finished = matters && life_cycle.OnEnding(Ending::kExec);
  if (matters) life_cycle.TellRun(RunMessage::kExecuting, program);
  if (is_ours) {
    World::HoldOffStops();
    Snapshot::EndAny();
  }
  const int result = exec();
  if (is_ours) World::AllowStops();
  if (matters) life_cycle.TellRun(RunMessage::kExecFailed);
  if (finished) life_cycle.CancelEnding();
  return result;
}

template <typename Function, typename... Arguments>
int Exec(Function* exec, const char* program, Arguments... arguments) {
  return ExecProgram(program, [&] { return exec(program, arguments...); });
}

// Gathers the arguments of an execl-style call into an array, and calls exec(array). `rest` is then
// just past the terminating null, where execle has its environment.
template <typename ExecWith>
int ExecList(const char* first, va_list& rest, ExecWith exec) {
  size_t count = 1;
  va_list copy;
  va_copy(copy, rest);
  for (const char* each = first; each != nullptr; each = va_arg(copy, const char*)) ++count;
  va_end(copy);
  auto** arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, char*);
  return exec(arguments);
}

template <typename Function, typename... Arguments>
int Spawn(Function* spawn, pid_t* child, const char* program, Arguments... arguments) {
  pid_t ignored = 0;
  if (child == nullptr) child = &ignored;
  const int error = spawn(child, program, arguments...);
  if (error == 0) life_cycle.TellRun(RunMessage::kSpawned, program, *child);
  return error;
}

}  // namespace

TIDEMARK_EXPORT int execve(const char* path, char* const arguments[],
                           char* const variables[]) noexcept {
  return Exec(TIDEMARK_NEXT(execve), path, arguments, variables);
}

TIDEMARK_EXPORT int execveat(int directory, const char* path, char* const arguments[],
                             char* const variables[], int flags) noexcept {
  return ExecProgram("execveat", [&] {
    return TIDEMARK_NEXT(execveat)(directory, path, arguments, variables, flags);
  });
}

TIDEMARK_EXPORT int fexecve(int file, char* const arguments[], char* const variables[]) noexcept {
  return ExecProgram("fexecve", [&] { return TIDEMARK_NEXT(fexecve)(file, arguments, variables); });
}

TIDEMARK_EXPORT int execv(const char* path, char* const arguments[]) noexcept {
  return Exec(TIDEMARK_NEXT(execv), path, arguments);
}

TIDEMARK_EXPORT int execvp(const char* name, char* const arguments[]) noexcept {
  return Exec(TIDEMARK_NEXT(execvp), name, arguments);
}

TIDEMARK_EXPORT int execvpe(const char* name, char* const arguments[],
                            char* const variables[]) noexcept {
  return Exec(TIDEMARK_NEXT(execvpe), name, arguments, variables);
}

TIDEMARK_EXPORT int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result =
      ExecList(first, rest, [&](char** all) { return Exec(TIDEMARK_NEXT(execv), path, all); });
  va_end(rest);
  return result;
}

TIDEMARK_EXPORT int execlp(const char* name, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result =
      ExecList(first, rest, [&](char** all) { return Exec(TIDEMARK_NEXT(execvp), name, all); });
  va_end(rest);
  return result;
}

TIDEMARK_EXPORT int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = ExecList(first, rest, [&](char** all) {
    return Exec(TIDEMARK_NEXT(execve), path, all, va_arg(rest, char**));
  });
  va_end(rest);
  return result;
}

TIDEMARK_EXPORT int posix_spawn(pid_t* child, const char* path,
                                const posix_spawn_file_actions_t* actions,
                                const posix_spawnattr_t* attributes, char* const arguments[],
                                char* const variables[]) {
  return Spawn(TIDEMARK_NEXT(posix_spawn), child, path, actions, attributes, arguments, variables);
}

TIDEMARK_EXPORT int posix_spawnp(pid_t* child, const char* name,
                                 const posix_spawn_file_actions_t* actions,
                                 const posix_spawnattr_t* attributes, char* const arguments[],
                                 char* const variables[]) {
  return Spawn(TIDEMARK_NEXT(posix_spawnp), child, name, actions, attributes, arguments, variables);
}

}  // namespace tidemark
