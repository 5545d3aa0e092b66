#include "gc/memory_limit.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <string_view>

#include "allocator/text.h"

namespace tidemark {

namespace {

// In a container only the end of the path may exist, as the mount's root.
size_t LeastOnPath(const char* mount, std::string_view controller, std::string_view path,
                   const char* name) {
  size_t least = SIZE_MAX;
  while (true) {
    File::Open(Text<2048>(mount, controller, path, "/", name).c_str())
        .ForEachLine([&](std::string_view line) {
          if (const size_t limit = ParseNumber(line)) least = std::min(least, limit);
        });
    const size_t slash = path.rfind('/');
    if (slash == std::string_view::npos) return least;
    path.remove_suffix(path.size() - slash);
  }
}

}  // namespace

size_t MemoryLimit(const File& proc, const char* cgroups) {
  struct sysinfo system {};
  size_t limit = os::Call(SYS_sysinfo, &system) == 0 ? system.totalram * system.mem_unit : SIZE_MAX;
  proc.OpenInside("self/cgroup").ForEachLine([&](std::string_view line) {
    TakeField(line, ':');
    if (line.starts_with(':')) {
      line.remove_prefix(1);
      limit = std::min(limit, LeastOnPath(cgroups, "", line, "memory.max"));
    } else if (TakeField(line, ':') == "memory") {
      limit = std::min(limit, LeastOnPath(cgroups, "/memory", line, "memory.limit_in_bytes"));
    }
  });
  return limit;
}

size_t ResidentBytes(const File& proc) {
  size_t pages = 0;
  proc.OpenInside("thread-self/statm").ForEachLine([&](std::string_view line) {
    TakeField(line);
    pages = ParseNumber(TakeField(line));
    pages -= std::min(pages, ParseNumber(TakeField(line)));  // The kernel can drop files' pages.
  });
  return pages * os::PageBytes();
}

}  // namespace tidemark
