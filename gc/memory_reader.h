#ifndef TIDEMARK_GC_MEMORY_READER_H_
#define TIDEMARK_GC_MEMORY_READER_H_

#include <sys/uio.h>

#include <cerrno>
#include <cstring>

#include "allocator/geometry.h"
#include "allocator/os.h"
#include "gc/doubt.h"
#include "gc/file.h"

namespace tidemark {

// Copies memory through the kernel. The host may unmap or protect it at any moment, and a direct
// read would then fault.
class MemoryReader {
 public:
  explicit MemoryReader(const File& memory) : memory_(memory) {}

  // Only the file reads what is PROT_NONE, and a process that has changed user cannot open it.
  bool reads_protected() const { return memory_.is_open(); }

  // Pages that are unmapped or out of reach read as zeros. False if the kernel refuses altogether.
  bool Copy(Range range, void* buffer) const {
    for (uintptr_t at = range.start; at < range.end;) {
      char* to = static_cast<char*>(buffer) + (at - range.start);
      const long copied = CopySome({at, range.end}, to);
      if (copied > 0) {
        at += copied;
        continue;
      }
      if (copied != -EIO && copied != -EFAULT) return false;
      const uintptr_t next = std::min(range.end, AlignUp(at + 1, os::PageBytes()));
      std::memset(to, 0, next - at);
      at = next;
    }
    return true;
  }

 private:
  long CopySome(Range range, void* buffer) const {
    if (memory_.is_open()) return memory_.ReadAt(buffer, range.size(), range.start);
    const iovec to{buffer, range.size()}, from{At(range.start), range.size()};
    return os::Call(SYS_process_vm_readv, os::ThreadId(), &to, 1, &from, 1, 0);
  }

  const File& memory_;
};

inline constexpr Doubt kUnreadableMemory("memory that may hold pointers could not be read");

}  // namespace tidemark

#endif  // TIDEMARK_GC_MEMORY_READER_H_
