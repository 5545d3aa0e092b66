#ifndef TIDEMARK_GC_PROC_FILES_H_
#define TIDEMARK_GC_PROC_FILES_H_

#include <sys/mman.h>

#include "gc/file.h"

namespace tidemark {

// The process's files in /proc. They are opened once, early: after setuid or chroot it is too late.
// They are the calling thread's, since those of the process go blank when its main thread ends.
struct ProcFiles {
  void Open() {
    root = File::Open("/proc", O_PATH | O_DIRECTORY);
    OpenOwn();
  }

  // A snapshot calls this again.
  void OpenOwn() {
    tasks = root.OpenInside("self/task", O_RDONLY | O_DIRECTORY);
    maps = root.OpenInside("thread-self/maps");
    smaps = root.OpenInside("thread-self/smaps");
    status = root.OpenInside("thread-self/status");
    pagemap = root.OpenInside("thread-self/pagemap");
    memory = root.OpenInside("thread-self/mem");
    if (!ReadsProtected(memory)) memory = File();
  }

  bool CountsPinnedPages() const {
    bool pinned = false;
    status.ForEachLine([&](std::string_view line) {
      if (TakeField(line, '\t') == "VmPin:") pinned = ParseNumber(TakeField(line)) != 0;
    });
    return pinned;
  }

  // A kernel can be set to refuse (proc_mem.force_override), which would look like unmapped memory.
  static bool ReadsProtected(const File& file) {
    const long page =
        os::Call(SYS_mmap, 0, os::PageBytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (page < 0) return false;
    char byte = 0;
    const bool read = file.ReadAt(&byte, 1, page) == 1;
    os::Unmap(Range::Sized(page, os::PageBytes()));
    return read;
  }

  File root;
  File tasks;
  File maps;
  File smaps;
  File status;
  File pagemap;
  File memory;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_PROC_FILES_H_
