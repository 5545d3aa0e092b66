#include "profiler/scan/hidden_pointers.h"

#include <algorithm>
#include <string_view>

#include "host/proc/host_descriptors.h"

namespace tidemark {

namespace {

// File name prefixes of the foreign-function interfaces of Python, Ruby, Perl, PHP, Lua, Java and
// .NET. "libffi" alone is not enough, since some have a built-in copy of it.
constexpr std::string_view kForeignInterfaces[] = {
    "libffi",         "_ctypes", "_cffi_backend", "ffi_c.",  "fiddle.",
    "Platypus.",      "ffi.",    "libluajit",     "luajit",  "libjvm.",
    "libjnidispatch", "jna",     "libcoreclr.",   "libmono", "mono-sgen"};

bool IsForeignInterface(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return std::any_of(std::begin(kForeignInterfaces), std::end(kForeignInterfaces),
                     [&](std::string_view name) { return path.starts_with(name); });
}

}  // namespace

void HiddenPointers::Survey(const ProcFiles& proc) {
  constexpr std::string_view kRing = "anon_inode:[io_uring]";
  proc.maps.ForEachLine([&](std::string_view line) {
    has_foreign_interface_ |= IsForeignInterface(line);
    has_kernel_queue_ |= line.ends_with(kRing) || line.ends_with("/[aio] (deleted)");
  });
  // A ring in memory that the host supplied has no mapping of its own, so check descriptors too.
  if (!has_kernel_queue_)
    ForEachHostDescriptor(proc, kRing, [&](const File&) { has_kernel_queue_ = true; });
}

bool HiddenPointers::MayComeFromForeignCall(const Stacks& stacks, SiteId site) const {
  // The part of the stack that was not kept may hold anything.
  bool foreign = has_foreign_interface_ && stacks.sites().EndOf(site) != Piece::kWhole;
  // A just-in-time compiler calls C from generated code, which is in no module.
  stacks.sites().ForEachFrame(site, [&](Frame frame) {
    foreign = foreign || frame.module == Frame::kNoModule ||
              IsForeignInterface(stacks.modules()[frame.module].path);
  });
  return foreign;
}

}  // namespace tidemark
