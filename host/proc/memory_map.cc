#include "host/proc/memory_map.h"

#include <algorithm>
#include <array>

namespace tidemark {
namespace {

bool IsDeviceOrKernel(std::string_view name) {
  if (name.starts_with("/dev/")) {
    return !name.starts_with("/dev/zero") && !name.starts_with("/dev/shm/") &&
           !name.starts_with("/dev/hugepages/");
  }
  return name.starts_with("[v") || name == "[uprobes]" || name.starts_with("anon_inode:");
}

bool IsSharedMemory(std::string_view name) {
  return std::ranges::any_of(
      std::array{"/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "[anon_shmem:"},
      [&](const char* start) { return name.starts_with(start); });
}

}  // namespace

Doubt MemoryMap::Read(const File& file) {
  mappings_.Clear();
  has_io_uring_ = false;
  const bool read = file.ForEachLine([&](std::string_view line) { AddLine(line); });
  if (mappings_.lost_elements()) return Doubt::kOutOfMemory;
  if (!read || Find(AddressOf(this)) == nullptr) {
    return Doubt::kUnreadableMappings;
  }
  return {};
}

void MemoryMap::AddLine(std::string_view line) {
  const std::string_view first = TakeField(line);
  if (first == "VmFlags:" && !mappings_.empty()) {
    while (!line.empty()) {
      const std::string_view flag = TakeField(line);
      if (flag == "dc") mappings_.back().not_forked = true;
      if (flag == "ht") mappings_.back().from_huge_pool = true;
      if (flag == "wf") mappings_.back().wiped_on_fork = true;
    }
  }
  if ((first == "Rss:" || first == "Anonymous:") && !mappings_.empty()) {
    Mapping& last = mappings_.back();
    (first == "Rss:" ? last.resident_bytes : last.anonymous_bytes) =
        ParseNumber(TakeField(line)) * kKiB;
  }
  const std::string_view permissions = TakeField(line);
  if (first.ends_with(':') || permissions.size() != 4) return;

  Mapping mapping;
  mapping.range = ParseRange(first);
  TakeField(line);  // Offset.
  TakeField(line);  // Device.
  mapping.file_backed = ParseNumber(TakeField(line)) != 0;
  const std::string_view name = TakeField(line);
  has_io_uring_ = has_io_uring_ || name == "anon_inode:[io_uring]";
  mapping.readable = permissions[0] == 'r';
  mapping.writable = permissions[1] == 'w';
  mapping.executable = permissions[2] == 'x';
  mapping.is_shared_memory = IsSharedMemory(name);
  mapping.is_main_stack = name == "[stack]";
  mapping.may_hold_roots = permissions[3] == 'p' && !IsDeviceOrKernel(name);
  // A mapping that changes between two reads of the file can be listed twice.
  if (!mappings_.empty()) {
    mapping.range.start = std::max(mapping.range.start, mappings_.back().range.end);
  }
  if (!mapping.range.empty()) mappings_.PushBack(mapping);
}

const Mapping* MemoryMap::Find(uintptr_t address) const {
  const std::span found = Overlapping(Range::Sized(address, 1));
  return found.empty() ? nullptr : found.data();
}

std::span<const Mapping> MemoryMap::Overlapping(Range range) const {
  const Mapping* first = std::partition_point(
      begin(), end(), [&](const Mapping& mapping) { return mapping.range.end <= range.start; });
  return {first, std::partition_point(first, end(), [&](const Mapping& mapping) {
            return mapping.range.start < range.end;
          })};
}

bool MemoryMap::ProtectsAnyOf(Range range) const {
  const std::span mappings = Overlapping(range);
  return std::any_of(mappings.begin(), mappings.end(),
                     [](const Mapping& mapping) { return mapping.is_protected(); });
}

bool MemoryMap::Covers(Range range) const {
  while (!range.empty()) {
    const Mapping* mapping = Find(range.start);
    if (mapping == nullptr) return false;
    range.start = mapping->range.end;
  }
  return true;
}

}  // namespace tidemark
