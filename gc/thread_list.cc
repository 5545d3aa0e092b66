#include "gc/thread_list.h"

#include <dirent.h>
#include <sys/stat.h>

#include <array>

#include "allocator/text.h"
#include "gc/own_thread.h"

namespace tidemark {

Doubt ThreadList::Read() {
  alignas(dirent64) std::array<char, 8 * kKiB> buffer;
  ids_.Clear();
  const int directory = proc_.tasks.descriptor();
  os::Call(SYS_lseek, directory, 0, SEEK_SET);
  long size = 0;
  while ((size = os::Call(SYS_getdents64, directory, buffer.data(), buffer.size())) > 0) {
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&buffer[at]);
      if (const auto id = static_cast<int>(ParseNumber(&entry->d_name[0]))) ids_.PushBack(id);
      at += entry->d_reclen;
    }
  }
  if (ids_.lost_elements()) return kOutOfMemory;
  if (size < 0) return Doubt("the list of threads in /proc could not be read");
  std::sort(ids_.begin(), ids_.end());
  // The listing starts with the main thread, even if it has ended.
  if (!Contains(os::ProcessId())) {
    return Doubt("/proc belongs to another pid namespace");
  }
  return {};
}

size_t ThreadList::CountNow() const {
  struct stat directory {};
  os::Call(SYS_fstat, proc_.tasks.descriptor(), &directory);
  return directory.st_nlink - 2;
}

ThreadList::Health ThreadList::HealthOf(int id) const {
  constexpr uint64_t kIoWorkerFlag = 0x10;
  constexpr int kFieldsFromStateToFlags = 5;
  if (os::Call(SYS_tgkill, os::ProcessId(), id, 0) == -ESRCH) return Health::kGone;
  std::array<char, 256> buffer;
  const File file = proc_.tasks.OpenInside(Text<32>(id, "/stat").c_str());
  const long size = file.ReadAt(buffer.data(), buffer.size(), 0);
  std::string_view fields(buffer.data(), std::max(size, 0L));
  fields.remove_prefix(fields.rfind(')') + 1);
  const std::string_view state = TakeField(fields);
  for (int skipped = 0; skipped < kFieldsFromStateToFlags; ++skipped) TakeField(fields);
  const bool deaf = state == "Z" || (ParseNumber(TakeField(fields)) & kIoWorkerFlag) != 0;
  return deaf ? Health::kDeaf : Health::kAnswers;
}

size_t ThreadList::CountHostThreads(int ignored) {
  const size_t own = OwnThread::Count();
  const size_t all = CountNow();
  if (Read() || ids_.size() != all) return SIZE_MAX;
  const size_t deaf = std::count_if(
      begin(), end(), [&](int id) { return id == ignored || HealthOf(id) == Health::kDeaf; });
  return all - own - deaf;
}

}  // namespace tidemark
