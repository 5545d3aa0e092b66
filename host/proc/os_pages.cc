#include "host/proc/os_pages.h"

#include <sys/ioctl.h>
#include <sys/sysinfo.h>

#include <array>
#include <span>

#include "base/bits.h"

namespace tidemark {
namespace {

// The kernel's ABI (Documentation/admin-guide/mm/pagemap.rst), which Debian 12's headers lack.
struct ScanArguments {
  uint64_t size = sizeof(ScanArguments);
  uint64_t flags = 0;
  uint64_t start = 0, end = 0, walk_end = 0;
  uint64_t regions = 0, region_capacity = 0, max_pages = 0;
  uint64_t inverted = 0, all_of = 0, any_of = 0, returned = 0;
};
struct ScanRegion {
  uint64_t start, end, categories;
};
constexpr unsigned long kPagemapScan = _IOWR('f', 16, ScanArguments);
constexpr uint64_t kProtectMatching = 1, kCheckAsync = 2;
constexpr uint64_t kIsTracked = 1;
constexpr uint64_t kIsWritten = 1 << 1, kIsFile = 1 << 2, kIsPresent = 1 << 3, kIsSwapped = 1 << 4;

constexpr uint64_t kIsZeroPage = 1 << 5, kIsHuge = 1 << 6;

constexpr uint64_t kEntryPresent = BitAt(63), kEntrySwapped = BitAt(62), kEntryFile = BitAt(61);

// Reading smaps costs as much as reading this much untouched memory.
constexpr size_t kLargeRangeBytes = 32 * kMiB;
constexpr size_t kMaxPieces = 1024;

// Calls fill(range, entries) for each batch of OS pages, and visits the runs of used ones.
template <typename Entry, typename Fill, typename IsUsed>
bool ForEachUsedRun(Range range, Fill fill, IsUsed is_used, RangeVisitor visit) {
  const size_t page_bytes = os::PageBytes();
  std::array<Entry, 2048> entries;
  Range run;
  for (uintptr_t at = range.start; at < range.end;) {
    const Range batch = Range::Sized(at, entries.size() * page_bytes).Intersect(range);
    const std::span<Entry> filled(entries.data(), batch.size() / page_bytes);
    if (!fill(batch, filled)) return false;
    for (Entry entry : filled) {
      if (is_used(entry)) {
        if (run.end != at && !run.empty()) visit(run);
        run = {run.end == at ? run.start : at, at + page_bytes};
      }
      at += page_bytes;
    }
  }
  if (!run.empty()) visit(run);
  return true;
}

// mincore cannot tell a swapped OS page from an untouched one. True if it is unknown.
bool HasSwap() {
  struct sysinfo system {};
  return os::restrictions.seccomp_filter.get() || os::Call(SYS_sysinfo, &system) != 0 ||
         system.totalswap != 0;
}

bool AskWhatIsResident(Range range, RangeVisitor visit) {
  if (os::restrictions.seccomp_filter.get()) return false;
  return ForEachUsedRun<uint8_t>(
      range,
      [](Range batch, std::span<uint8_t> entries) {
        return os::Call(SYS_mincore, batch.start, batch.size(), entries.data()) == 0;
      },
      [](uint8_t entry) { return (entry & 1) != 0; }, visit);
}

}  // namespace

int OsPages::Scan(Range range, Query query, RangeVisitor visit) const {
  // No more than the kernel's own buffer: beyond that, some kernels return a stale `walk_end`.
  std::array<ScanRegion, 256> regions;
  ScanArguments arguments;
  arguments.flags =
      (query.arm ? kProtectMatching : 0) | (query.arm || query.written_only ? kCheckAsync : 0);
  arguments.end = range.end;
  arguments.regions = AddressOf(regions.data());
  arguments.region_capacity = regions.size();
  // OS pages that were only read must be armed too, or they would show as written for ever.
  const bool without_zeros =
      !query.written_only && !query.arm && query.mappings != Query::kWrittenOfTracked;
  arguments.inverted = (query.file_backed ? kIsFile : 0) | (without_zeros ? kIsZeroPage : 0) |
                       (query.mappings == Query::kUntracked ? kIsTracked : 0);
  arguments.all_of = arguments.inverted | (query.written_only ? kIsWritten : 0) |
                     (query.resident_only ? kIsPresent : 0) | (query.huge_only ? kIsHuge : 0) |
                     (query.mappings == Query::kWrittenOfTracked ? kIsTracked | kIsWritten : 0);
  // Arming untouched OS pages would make them look used.
  arguments.any_of = query.untouched_too ? 0 : kIsPresent | kIsSwapped;
  arguments.returned = query.untouched_too ? kIsWritten : 0;
  for (arguments.start = range.start; arguments.start < range.end;
       arguments.start = arguments.walk_end) {
    const long count = proc_.pagemap.Control(kPagemapScan, &arguments);
    if (count < 0) return static_cast<int>(-count);
    if (arguments.walk_end <= arguments.start) return EIO;
    for (const ScanRegion& region : std::span(regions.data(), count)) {
      visit({region.start, region.end});
    }
  }
  return 0;
}

void OsPages::ForEachUsed(Range range, bool file_backed, RangeVisitor visit) const {
  if (Scan(range, {.file_backed = file_backed}, visit) == 0) return;
  if (ReadEntries(range, kEntryPresent | kEntrySwapped, kEntryFile, visit) ||
      (!HasSwap() && AskWhatIsResident(range, visit)))
    return;
  if (range.size() < kLargeRangeBytes || !ReadTotals(range, visit)) visit(range);
}

void OsPages::ForEachResident(Range range, RangeVisitor visit) const {
  if (Scan(range, {.resident_only = true}, visit) != 0 &&
      !ReadEntries(range, kEntryPresent, 0, visit) && !AskWhatIsResident(range, visit))
    visit(range);
}

size_t OsPages::CountResidentBytes(Range range) const {
  size_t bytes = 0;
  ForEachResident(range.Outward(os::PageBytes()),
                  [&](Range run) { bytes += run.Intersect(range).size(); });
  return bytes;
}

// smaps gives only a total for each mapping. For finer answers, a snapshot splits its copy of the
// range into many mappings, by setting the harmless MADV_DONTDUMP on every other piece.
bool OsPages::ReadTotals(Range range, RangeVisitor visit) const {
  const size_t piece = AlignUp(range.size() / kMaxPieces, kGranuleBytes);
  for (uintptr_t at = range.start; proc_.in_snapshot && at < range.end; at += piece) {
    os::Call(SYS_madvise, at, std::min(piece, range.end - at),
             (at - range.start) / piece % 2 == 0 ? MADV_DONTDUMP : MADV_DODUMP);
  }
  Range part;
  return proc_.smaps.ForEachLine([&](std::string_view line) {
    std::string_view key = TakeField(line);
    if (!key.ends_with(':')) {
      part = ParseRange(key).Intersect(range);
    } else if ((key == "Rss:" || key == "Swap:" || key.ends_with("_Hugetlb:")) &&
               ParseNumber(TakeField(line)) != 0 && !part.empty()) {
      visit(std::exchange(part, {}));
    }
  });
}

bool OsPages::ReadEntries(Range range, uint64_t any_of, uint64_t none_of,
                          RangeVisitor visit) const {
  return ForEachUsedRun<uint64_t>(
      range,
      [&](Range batch, std::span<uint64_t> entries) {
        const size_t offset = batch.start / os::PageBytes() * sizeof(uint64_t);
        return proc_.pagemap.ReadAt(entries.data(), entries.size_bytes(), offset) ==
               static_cast<long>(entries.size_bytes());
      },
      [&](uint64_t entry) { return (entry & any_of) != 0 && (entry & none_of) == 0; }, visit);
}

}  // namespace tidemark
