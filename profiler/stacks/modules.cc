#include "profiler/stacks/modules.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "base/os.h"
#include "base/text.h"
#include "host/proc/loader.h"

namespace tidemark {

namespace {

bool ReadLink(const char* link, char* buffer) {
  constexpr std::string_view kDeleted = " (deleted)";
  if (os::Call(SYS_readlinkat, AT_FDCWD, link, buffer, PATH_MAX - 1) <= 0) return false;
  const std::string_view path = buffer;
  if (path.ends_with(kDeleted)) buffer[path.size() - kDeleted.size()] = '\0';
  return true;
}

// Reads what the loader keeps of one module: directly, or through `reader` if there is one.
class ObjectReader {
 public:
  ObjectReader(const dl_find_object& object, const MemoryReader* reader)
      : object_(object),
        reader_(reader),
        link_(Read<link_map>(AddressOf(object.dlfo_link_map))),
        is_executable_(Read<char>(AddressOf(link_.l_name)) == '\0') {}

  uintptr_t bias() const { return link_.l_addr; }

  void ReadBuildId(Module& module) const {
    const Range headers = ProgramHeaders();
    for (uintptr_t at = headers.start; at < headers.end; at += sizeof(ElfW(Phdr))) {
      const auto segment = Read<ElfW(Phdr)>(at);
      if (segment.p_type == PT_NOTE) ReadBuildId(segment, module);
    }
  }

  // `buffer` must hold PATH_MAX zero bytes. The path may be relative unless `may_ask_kernel`.
  std::string_view Path(char* buffer, bool may_ask_kernel) const {
    const uintptr_t name = is_executable_ ? getauxval(AT_EXECFN) : AddressOf(link_.l_name);
    const bool is_relative =
        Read<char>(name) != '/' && !AddressesOf(object_).Contains(getauxval(AT_SYSINFO_EHDR));
    // AT_BASE is zero if the host was started as `ld.so PROGRAM`. /proc then names the loader.
    if (may_ask_kernel && is_executable_ && getauxval(AT_BASE) != 0 &&
        ReadLink("/proc/thread-self/exe", buffer))
      return buffer;
    size_t size = 0;
    if (may_ask_kernel && is_relative) {
      // The host may have changed directory since it loaded the module.
      if (ReadLink(LinkToFirstMapping().c_str(), buffer)) return buffer;
      if (os::Call(SYS_getcwd, buffer, PATH_MAX - 1) > 0) {
        size = std::strlen(buffer);
        buffer[size++] = '/';
      }
    }
    const size_t room = PATH_MAX - 1 - size;
    Copy(Range::Sized(name, reader_ != nullptr ? room : strnlen(At<const char>(name), room)),
         buffer + size);
    return buffer;
  }

 private:
  void Copy(Range range, void* to) const {
    if (reader_ == nullptr) {
      std::memcpy(to, At(range.start), range.size());
    } else if (!reader_->Copy(range, to)) {
      std::memset(to, 0, range.size());
    }
  }
  template <typename T>
  T Read(uintptr_t address) const {
    T value{};
    Copy(Range::Sized(address, sizeof(T)), &value);
    return value;
  }

  Range ProgramHeaders() const {
    if (is_executable_)
      return Range::Sized(getauxval(AT_PHDR), getauxval(AT_PHNUM) * sizeof(ElfW(Phdr)));
    // Where an object has gaps, as the loader has on aarch64, `object_` covers only one segment.
    dl_find_object first;
    const bool has_first =
        FindObject(bias(), first) && first.dlfo_link_map == object_.dlfo_link_map;
    const uintptr_t start = AddressesOf(has_first ? first : object_).start;
    const auto header = Read<ElfW(Ehdr)>(start);
    const Range headers = Range::Sized(start + header.e_phoff, header.e_phnum * sizeof(ElfW(Phdr)));
    const bool is_mapped =
        std::memcmp(&header, ELFMAG, SELFMAG) == 0 && headers.end - start <= os::PageBytes();
    return is_mapped ? headers : Range{};
  }

  Text<64> LinkToFirstMapping() const {
    Text<64> link;
    const Range headers = ProgramHeaders();
    for (uintptr_t at = headers.start; at < headers.end; at += sizeof(ElfW(Phdr))) {
      const auto segment = Read<ElfW(Phdr)>(at);
      if (segment.p_type != PT_LOAD) continue;
      const Range pages =
          Range::Sized(bias() + segment.p_vaddr, segment.p_filesz).Outward(os::PageBytes());
      const Text<18> start(Hex{pages.start}), end(Hex{pages.end});
      constexpr size_t kPrefix = 2;  // "0x"
      return link.Append("/proc/self/map_files/", start.c_str() + kPrefix, '-',
                         end.c_str() + kPrefix);
    }
    return link;
  }

  void ReadBuildId(const ElfW(Phdr) & segment, Module& module) const {
    const size_t alignment = segment.p_align == 8 ? 8 : 4;
    Range notes = Range::Sized(bias() + segment.p_vaddr, segment.p_memsz);
    while (notes.start + sizeof(ElfW(Nhdr)) < notes.end) {
      const auto note = Read<ElfW(Nhdr)>(notes.start);
      const uintptr_t name = notes.start + sizeof(note);
      const uintptr_t value = AlignUp(name + note.n_namesz, alignment);
      notes.start = AlignUp(value + note.n_descsz, alignment);
      if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != 4 ||
          Read<std::array<char, 4>>(name) != std::to_array("GNU")) {
        continue;
      }
      module.build_id_bytes = std::min<size_t>(note.n_descsz, module.build_id.size());
      Copy(Range::Sized(value, module.build_id_bytes), module.build_id.data());
    }
  }

  const dl_find_object& object_;
  const MemoryReader* const reader_;
  const link_map link_;
  const bool is_executable_;
};

bool IsStillLoaded(const void* link_map, Range addresses) {
  dl_find_object object;
  return FindObject(addresses.start, object) && object.dlfo_link_map == link_map &&
         AddressesOf(object) == addresses;
}

}  // namespace

Frame Modules::Resolve(uintptr_t address, const MemoryReader* reader) {
  const Loaded* found = std::find_if(loaded_.begin(), loaded_.end(), [&](const Loaded& each) {
    return each.addresses.Contains(address);
  });
  if (found == loaded_.end()) {
    dl_find_object object;
    if (!FindObject(address, object) || !AddLoaded(object, reader))
      return {address, Frame::kNoModule};
    found = &loaded_.back();
  }
  return {address - found->bias, found->module};
}

void Modules::FindUnloaded(absl::FunctionRef<void(Range)> forget) {
  const auto gone = [&](const Loaded& each) {
    if (IsStillLoaded(each.link_map, each.addresses)) return false;
    forget(each.addresses);
    return true;
  };
  loaded_.Resize(std::remove_if(loaded_.begin(), loaded_.end(), gone) - loaded_.begin());
}

bool Modules::AddLoaded(const dl_find_object& object, const MemoryReader* reader) {
  char* buffer = metadata_.NewArray<char>(PATH_MAX);
  if (buffer == nullptr) return false;
  const ObjectReader source(object, reader);
  Module module{};
  // A filter that the host has installed may kill it for a call that malloc would never make.
  const bool may_ask_kernel = !os::restrictions.new_seccomp_filter.get();
  module.path = source.Path(buffer, may_ask_kernel);
  source.ReadBuildId(module);
  struct stat file {};
  if (may_ask_kernel) os::Call(SYS_newfstatat, AT_FDCWD, buffer, &file, 0);
  module.size = file.st_size;
  module.modified_at = file.st_mtim.tv_sec;

  // What was read of a module that has been unloaded meanwhile may be anything.
  const bool is_loaded = IsStillLoaded(object.dlfo_link_map, AddressesOf(object));
  const uint32_t index = is_loaded ? FindOrAdd(module) : Frame::kNoModule;
  metadata_.DeleteArray(buffer, PATH_MAX);
  // One that has no index is listed too, so that its unloading is noticed.
  return is_loaded && loaded_.PushBack({object.dlfo_link_map, AddressesOf(object),
                                        index != Frame::kNoModule ? source.bias() : 0, index});
}

// A library that is loaded again gets its old index, and so keeps its sites.
uint32_t Modules::FindOrAdd(Module module) {
  for (uint32_t index = 0; index < modules_.size(); ++index) {
    const Module& known = modules_[index];
    if (known.path == module.path && known.build_id == module.build_id &&
        known.modified_at == module.modified_at) {
      return index;
    }
  }
  char* path =
      modules_.size() < kMaxModules ? metadata_.NewArray<char>(module.path.size()) : nullptr;
  if (path == nullptr) return Frame::kNoModule;
  std::memcpy(path, module.path.data(), module.path.size());
  module.path = {path, module.path.size()};
  return modules_.Add([&](Module& added) { added = module; }) ? modules_.size() - 1
                                                              : Frame::kNoModule;
}

}  // namespace tidemark
