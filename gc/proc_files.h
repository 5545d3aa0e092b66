#ifndef TIDEMARK_GC_PROC_FILES_H_
#define TIDEMARK_GC_PROC_FILES_H_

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
    pagemap = root.OpenInside("thread-self/pagemap");
    memory = root.OpenInside("thread-self/mem");
  }

  File root;
  File tasks;
  File maps;
  File pagemap;
  File memory;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_PROC_FILES_H_
