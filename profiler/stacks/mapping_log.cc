#include "profiler/stacks/mapping_log.h"

#include <algorithm>

namespace tidemark {

void MappingLog::Add(const Entry& entry) {
  // Past this many, an insertion could take a millisecond. Later mappings have no site.
  constexpr size_t kMaxEntries = 250'000;
  if (entry.range.empty()) return;
  Locked locked(lock_);
  const size_t position = Cut(entry.range);
  if (entries_.size() < kMaxEntries) Insert(position, entry);
}

void MappingLog::Remove(Range range) {
  Locked locked(lock_);
  if (!range.empty()) Cut(range);
}

void MappingLog::CopyTo(Vector<Entry>& copy) {
  copy.Clear();
  {
    Locked locked(lock_);
    copy.Append(entries_.data(), entries_.size());
  }
  std::reverse(copy.begin(), copy.end());
}

size_t MappingLog::Cut(Range range) {
  Entry* const first =
      std::partition_point(entries_.begin(), entries_.end(),
                           [&](const Entry& each) { return each.range.start >= range.end; });
  Entry* const end = std::partition_point(
      first, entries_.end(), [&](const Entry& each) { return each.range.end > range.start; });
  size_t position = first - entries_.begin();
  if (first == end) return position;
  Entry above = *first, below = end[-1];
  above.range.start = range.end;
  below.range.end = range.start;
  entries_.Resize(std::copy(end, entries_.end(), first) - entries_.begin());
  // libc unmaps a thread's stack unseen, so one that is overlapped has gone altogether.
  if (!above.range.empty() && !above.is_stack) Insert(position++, above);
  if (!below.range.empty() && !below.is_stack) Insert(position, below);
  return position;
}

void MappingLog::Insert(size_t position, const Entry& entry) {
  if (position > entries_.size() || !entries_.PushBack(entry)) return;
  std::copy_backward(entries_.begin() + position, entries_.end() - 1, entries_.end());
  entries_[position] = entry;
}

}  // namespace tidemark
