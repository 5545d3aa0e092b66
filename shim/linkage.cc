#include "shim/linkage.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <span>

#include "base/os.h"
#include "host/proc/loader.h"
#include "shim/symbols.h"

namespace tidemark {

namespace {

constexpr std::string_view kOnlyInLibc = "gnu_get_libc_version";

// Always safe to redirect: these never call the next definition for a block of ours.
constexpr std::string_view kAllocationFunctions[] = {
    "malloc",         "free",           "calloc",        "realloc",     "memalign",
    "aligned_alloc",  "posix_memalign", "valloc",        "pvalloc",     "malloc_usable_size",
    "reallocarray",   "cfree",          "__libc_malloc", "__libc_free", "__libc_calloc",
    "__libc_realloc", "__libc_memalign"};

// Null if no later object has `name`.
const link_map* NextDefiner(std::string_view name) {
  const link_map* object = Symbols::OwnObject().l_next;
  while (object != nullptr && !Symbols(*object).Defines(name)) object = object->l_next;
  return object;
}

int ProtectionOf(uintptr_t address) {
  dl_find_object object;
  if (!FindObject(address, object)) return PROT_NONE;
  const auto* header = static_cast<const ElfW(Ehdr)*>(object.dlfo_map_start);
  int protection = PROT_NONE;
  for (const auto& segment :
       std::span(At<const ElfW(Phdr)>(AddressOf(header) + header->e_phoff), header->e_phnum)) {
    const Range memory =
        Range::Sized(object.dlfo_link_map->l_addr + segment.p_vaddr, segment.p_memsz);
    if (!memory.Contains(address)) continue;
    if (segment.p_type == PT_GNU_RELRO && address < AlignDown(memory.end, os::PageBytes()))
      return PROT_READ;
    if (segment.p_type != PT_LOAD) continue;
    protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                 ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  }
  return protection;
}

}  // namespace

bool ComesFirst(std::string_view name) {
  for (const link_map* object = Symbols::OwnObject().l_prev; object != nullptr;
       object = object->l_prev) {
    if (Symbols(*object).Defines(name)) return false;
  }
  return true;
}

bool ComesBeforeLibc() { return ComesFirst(kOnlyInLibc); }

bool IsFirstCopy() { return ComesFirst("tidemark_region_register"); }

bool AnyObjectRegistersRegions() {
  const link_map* object = &Symbols::OwnObject();
  while (object->l_prev != nullptr) object = object->l_prev;
  for (; object != nullptr; object = object->l_next) {
    const Symbols symbols(*object);
    if (symbols.Needs("libtidemark.so") && symbols.Imports("tidemark_region_register")) return true;
  }
  return false;
}

void RedirectLibcSymbols(bool wrappers_too) {
  if (!ComesBeforeLibc()) return;
  const link_map &own = Symbols::OwnObject(), &libc = *NextDefiner(kOnlyInLibc);
  Symbols(own).ForEachExport([&](const char* name, const Symbols::Symbol& ours) {
    const bool allocates =
        std::ranges::find(kAllocationFunctions, name) != std::end(kAllocationFunctions);
    Symbols(libc).ForEachDefinition(name, [&](const Symbols::Symbol& theirs) {
      // Skip a function that another library wraps between us and libc: if that library looked up
      // the next definition later, it would find ours, and the calls would loop.
      if (ELF64_ST_TYPE(theirs.st_info) == STT_FUNC &&
          (allocates || (wrappers_too && ComesFirst(name) && NextDefiner(name) == &libc))) {
        PatchLibc(&theirs.st_value, own.l_addr + ours.st_value - libc.l_addr);
      }
    });
  });
}

void PatchLibc(const void* word, uintptr_t value) {
  // A spin lock, so that one thread cannot restore the protection while another is writing. It
  // holds a process id, so that a forked child finds it unlocked.
  static constinit std::atomic<int> patching_process = 0;
  const std::atomic_ref target(*At<uintptr_t>(AddressOf(word)));
  if (target == value) return;
  for (const int process = os::ProcessId(); patching_process.exchange(process) == process;)
    os::Yield();
  const uintptr_t page = AlignDown(AddressOf(word), os::PageBytes());
  const int protection = ProtectionOf(AddressOf(word));
  if (protection != PROT_NONE &&
      os::Call(SYS_mprotect, page, os::PageBytes(), protection | PROT_WRITE) == 0) {
    target = value;
    os::Call(SYS_mprotect, page, os::PageBytes(), protection);
  }
  patching_process = 0;
}

}  // namespace tidemark
