#include "profiler/stacks/modules.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <span>

#include "base/os.h"
#include "host/proc/loader.h"

namespace tidemark {

namespace {

using ProgramHeaders = std::span<const ElfW(Phdr)>;

bool IsExecutable(const dl_find_object& object) { return object.dlfo_link_map->l_name[0] == '\0'; }

ProgramHeaders HeadersOf(const dl_find_object& object) {
  if (IsExecutable(object)) return {At<const ElfW(Phdr)>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  // Where an object has gaps, as the loader has on aarch64, `object` covers only one segment.
  dl_find_object first;
  const bool has_first = FindObject(object.dlfo_link_map->l_addr, first) &&
                         first.dlfo_link_map == object.dlfo_link_map;
  const auto* header = static_cast<const ElfW(Ehdr)*>((has_first ? first : object).dlfo_map_start);
  if (std::memcmp(header, ELFMAG, SELFMAG) != 0 ||
      header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > os::PageBytes()) {
    return {};
  }
  return {At<const ElfW(Phdr)>(AddressOf(header) + header->e_phoff), header->e_phnum};
}

void ReadBuildId(const dl_find_object& object, Module& module) {
  for (const ElfW(Phdr) & segment : HeadersOf(object)) {
    if (segment.p_type != PT_NOTE) continue;
    const size_t alignment = segment.p_align == 8 ? 8 : 4;
    Range notes = Range::Sized(object.dlfo_link_map->l_addr + segment.p_vaddr, segment.p_memsz);
    while (notes.start + sizeof(ElfW(Nhdr)) < notes.end) {
      const auto* note = At<const ElfW(Nhdr)>(notes.start);
      const uintptr_t value = AlignUp(AddressOf(note + 1) + note->n_namesz, alignment);
      notes.start = AlignUp(value + note->n_descsz, alignment);
      if (note->n_type != NT_GNU_BUILD_ID || note->n_namesz != 4 ||
          std::memcmp(note + 1, "GNU", 4) != 0) {
        continue;
      }
      module.build_id_bytes = std::min<size_t>(note->n_descsz, module.build_id.size());
      std::memcpy(module.build_id.data(), At(value), module.build_id_bytes);
    }
  }
}

// `buffer` must hold PATH_MAX zero bytes.
std::string_view AbsolutePath(const dl_find_object& object, char* buffer) {
  std::string_view name = object.dlfo_link_map->l_name;
  if (IsExecutable(object)) {
    // AT_BASE is zero if the host was started as `ld.so PROGRAM`. /proc then names the loader.
    if (getauxval(AT_BASE) != 0 &&
        os::Call(SYS_readlinkat, AT_FDCWD, &"/proc/thread-self/exe"[0], buffer, PATH_MAX - 1) > 0) {
      constexpr std::string_view kDeleted = " (deleted)";
      const std::string_view path = buffer;
      if (path.ends_with(kDeleted)) buffer[path.size() - kDeleted.size()] = '\0';
      return buffer;
    }
    name = At<const char>(getauxval(AT_EXECFN));
  }
  size_t size = 0;
  if (!name.starts_with('/') && name != "linux-vdso.so.1" &&
      os::Call(SYS_getcwd, buffer, PATH_MAX - 1) > 0) {
    size = std::strlen(buffer);
    buffer[size++] = '/';
  }
  std::memcpy(buffer + size, name.data(), std::min(name.size(), PATH_MAX - 1 - size));
  return buffer;
}

}  // namespace

Frame Modules::Resolve(uintptr_t address, bool may_read_new) {
  const Loaded* found = std::find_if(loaded_.begin(), loaded_.end(), [&](const Loaded& each) {
    return each.addresses.Contains(address);
  });
  if (found == loaded_.end()) {
    dl_find_object object;
    if (!may_read_new || !FindObject(address, object)) return {address, Frame::kNoModule};
    const uint32_t module = Identify(object);
    if (module == Frame::kNoModule || !loaded_.PushBack({object.dlfo_link_map, AddressesOf(object),
                                                         object.dlfo_link_map->l_addr, module})) {
      return {address, Frame::kNoModule};
    }
    found = &loaded_.back();
  }
  return {address - found->bias, found->module};
}

void Modules::FindUnloaded(absl::FunctionRef<void(Range)> forget) {
  const auto gone = [&](const Loaded& each) {
    dl_find_object object;
    if (FindObject(each.addresses.start, object) && object.dlfo_link_map == each.link_map &&
        AddressesOf(object) == each.addresses) {
      return false;
    }
    forget(each.addresses);
    return true;
  };
  loaded_.Resize(std::remove_if(loaded_.begin(), loaded_.end(), gone) - loaded_.begin());
}

// Returns the module's index. A library that is loaded again gets its old index, and so keeps its
// sites.
uint32_t Modules::Identify(const dl_find_object& object) {
  char* buffer = metadata_.NewArray<char>(PATH_MAX);
  if (buffer == nullptr) return Frame::kNoModule;
  Module module{};
  module.path = AbsolutePath(object, buffer);
  ReadBuildId(object, module);
  struct stat file {};
  os::Call(SYS_newfstatat, AT_FDCWD, buffer, &file, 0);
  module.size = file.st_size;
  module.modified_at = file.st_mtim.tv_sec;

  uint32_t index = 0;
  for (; index < modules_.size(); ++index) {
    const Module& known = modules_[index];
    if (known.path == module.path && known.build_id == module.build_id &&
        known.modified_at == module.modified_at) {
      break;
    }
  }
  if (index == modules_.size()) {
    char* path = metadata_.NewArray<char>(module.path.size());
    if (path != nullptr) module.path = {path, module.path.size()};
    if (path != nullptr) std::memcpy(path, buffer, module.path.size());
    if (path == nullptr || !modules_.Add([&](Module& added) { added = module; }))
      index = Frame::kNoModule;
  }
  metadata_.DeleteArray(buffer, PATH_MAX);
  return index;
}

}  // namespace tidemark
