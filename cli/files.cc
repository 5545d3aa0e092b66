#include "cli/files.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "cli/error.h"
#include "cli/text.h"

namespace tidemark::cli {

Descriptor OpenRegularFile(const std::string& path) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return Descriptor();
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::string ReadToEnd(const Descriptor& source, const std::string& name, size_t max_bytes) {
  const auto check_size = [&](size_t size) {
    if (size > max_bytes) {
      throw Error(name + ": larger than the limit of " + ReadableBytes(max_bytes));
    }
  };
  struct stat status;
  std::string contents;
  if (fstat(source.number(), &status) == 0) {
    check_size(status.st_size);
    contents.reserve(status.st_size);
  }
  std::array<char, 1 << 16> buffer;
  while (const ssize_t size =
             TEMP_FAILURE_RETRY(read(source.number(), buffer.data(), buffer.size()))) {
    if (size < 0 && errno == ECONNRESET) break;  // The peer closed with our request unread.
    if (size < 0) throw SystemError(name);
    check_size(contents.size() + size);
    contents.append(buffer.data(), size);
  }
  return contents;
}

std::string ReadFile(const std::string& path, size_t max_bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) throw SystemError(path);
  return ReadToEnd(file, path, max_bytes);
}

void WriteAll(int descriptor, const std::string& name, const std::string& contents) {
  for (size_t done = 0; done < contents.size();) {
    const ssize_t size =
        TEMP_FAILURE_RETRY(write(descriptor, contents.data() + done, contents.size() - done));
    if (size < 0) throw SystemError(name);
    done += size;
  }
}

void ReplaceFile(const std::string& path, const std::string& contents) {
  struct stat status;
  if (lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
    throw Error(path + ": not a regular file");
  }
  std::string temporary = path + ".XXXXXX";
  const Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file.is_open()) throw SystemError(path);
  try {
    WriteAll(file.number(), path, contents);
    if (fsync(file.number()) != 0 || rename(temporary.c_str(), path.c_str()) != 0) {
      throw SystemError(path);
    }
  } catch (const Error&) {
    unlink(temporary.c_str());
    throw;
  }
}

std::vector<std::string> Glob(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::string EscapeForGlob(const std::string& path) {
  return absl::StrReplaceAll(path, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
}

std::string BaseName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string DirectoryName(const std::string& path) {
  return std::filesystem::absolute(path).parent_path();
}

std::string AbsolutePath(const std::string& path) { return std::filesystem::absolute(path); }

}  // namespace tidemark::cli
