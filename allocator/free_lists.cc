#include "allocator/free_lists.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "allocator/page.h"
#include "base/bits.h"
#include "base/os.h"

namespace tidemark {

namespace {

constexpr size_t kCarveBytes = 4 * kKiB;
constexpr size_t kMaxBlocksPerSpan = kSegmentBytes / kMinAlignment;

// The first block that starts at or after `address`.
size_t FirstBlockFrom(const BlockGrid& grid, uintptr_t address) {
  return grid.IndexOf(address + grid.block_bytes - 1);
}

void Carve(Span& span, uintptr_t secret) {
  const size_t block_bytes = span.grid.block_bytes;
  const uintptr_t first = span.grid.Block(span.carved.get()).start;
  const size_t end =
      std::min(span.grid.capacity, FirstBlockFrom(span.grid, AlignUp(first + 1, kCarveBytes)));
  const uintptr_t last = span.grid.Block(end - 1).start;
  for (uintptr_t at = first; at < last; at += block_bytes)
    *At<FreeBlock>(at) = {At<FreeBlock>(at + block_bytes), at ^ secret};
  *At<FreeBlock>(last) = {nullptr, last ^ secret};
  // A snapshot taken here must not find carved blocks that have no tag yet.
  std::atomic_signal_fence(std::memory_order_release);
  span.carved.set(static_cast<uint32_t>(end));
  span.free_list = At<FreeBlock>(first);
}

}  // namespace

// Dormant blocks come first: a block that is carved in a dormant unit would count as free.
bool Replenish(Span& span, uintptr_t secret) {
  if (span.carved.get() != 0 && span.dormant.any()) span.free_list = Revive(span, secret).first;
  if (span.free_list == nullptr && span.carved.get() < span.grid.capacity) Carve(span, secret);
  return span.free_list != nullptr;
}

Chain Revive(Span& span, uintptr_t secret) {
  Chain chain;
  for (size_t index = span.carved.get(); index-- > 0;) {
    const uintptr_t block = span.grid.Block(index).start;
    if (!span.dormant.Has(block - span.grid.start)) continue;
    At<FreeBlock>(block)->tag = block ^ secret;
    chain.Push(At<FreeBlock>(block));
  }
  // A snapshot taken here must not find blocks that are neither dormant nor tagged.
  std::atomic_signal_fence(std::memory_order_release);
  span.dormant = {};
  return chain;
}

void PurgeUncarved(Span& span) {
  const Range pages =
      Range{span.grid.Block(span.carved.get()).start, MemoryOf(span).end}.Inward(os::PageBytes());
  if (!pages.empty() && !std::exchange(span.zeroed, true)) os::Purge(pages);
}

size_t PurgeParked(Span& span) {
  const BlockGrid& grid = span.grid;
  const size_t carved = span.carved.get();
  std::array<uint64_t, kMaxBlocksPerSpan / kWordBits> parked_words{}, free_words{};
  Bitmap parked(parked_words.data()), free(free_words.data());
  FreeBlock* block = span.parked.first;
  for (int32_t left = span.parked.count; left > 0; --left, block = block->next)
    parked.Set(grid.IndexOf(AddressOf(block)));
  free_words = parked_words;
  for (size_t index = 0; index < grid.capacity; ++index) {
    if (index >= carved || span.dormant.Has(index * grid.block_bytes)) free.Set(index);
  }

  size_t purged = 0;
  free.ForEachRun(true, 0, grid.capacity, [&](size_t first, size_t end) {
    const Range pages = Range{grid.Block(first).start,
                              end == grid.capacity ? MemoryOf(span).end : grid.Block(end).start}
                            .Inward(os::PageBytes());
    if (pages.empty() || parked.Count(first, end) == 0) return;
    Bitmap dormant(span.dormant.words.data());
    const size_t from = (pages.start - grid.start) / DormantUnits::kBytes,
                 to = (pages.end - grid.start) / DormantUnits::kBytes;
    purged += pages.size() - dormant.Count(from, to) * DormantUnits::kBytes;
    dormant.Set(from, to);
    os::Purge(pages);
  });

  const int32_t count_before = std::exchange(span.parked, {}).count;
  for (size_t index = carved; index-- > 0;) {
    if (parked.Test(index) && !span.dormant.Has(index * grid.block_bytes))
      span.parked.Push(At<FreeBlock>(grid.Block(index).start));
  }
  span.countdown_bias -= count_before - span.parked.count;
  return purged;
}

}  // namespace tidemark
