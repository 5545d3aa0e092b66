#ifndef TIDEMARK_ALLOCATOR_SPAN_H_
#define TIDEMARK_ALLOCATOR_SPAN_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "allocator/geometry.h"
#include "base/list.h"
#include "base/relaxed.h"

namespace tidemark {

class Arena;
class ThreadHeap;
struct Page;

// The first two words of a free malloc block. The tag is the block's address XOR a secret, and
// allocation clears it. So a free block can be recognised from its bytes alone, wherever it is: in
// a span's free list, in a batch on its way to the owner, or in a snapshot.
struct FreeBlock {
  FreeBlock* next;
  uintptr_t tag;
};

// Free blocks, linked through their first words. The link of `last` means nothing.
struct Chain {
  // Walks a list that ends in null.
  static Chain From(FreeBlock* first) {
    Chain chain{first, nullptr, 0};
    for (FreeBlock* block = first; block != nullptr; block = block->next, ++chain.count)
      chain.last = block;
    return chain;
  }

  void Push(FreeBlock* block) { Prepend({block, block, 1}); }
  void Prepend(Chain other) {
    if (other.count == 0) return;
    other.last->next = first;
    *this = {other.first, count != 0 ? last : other.last, count + other.count};
  }

  FreeBlock* first = nullptr;
  FreeBlock* last = nullptr;
  int32_t count = 0;
};

// The parts of a span that malloc_trim has returned to the kernel, in units of 4 KiB. A block that
// starts in one is *dormant*: it is free, but on no list, and its tag is gone.
struct DormantUnits {
  static constexpr size_t kBytes = 4 * kKiB;

  bool Has(size_t offset) const {
    const size_t unit = offset / kBytes;
    return (words[unit / 64 % 2] >> unit % 64 & 1) != 0;
  }
  bool any() const { return (words[0] | words[1]) != 0; }

  std::array<uint64_t, 2> words{};
};

// The layout of a span: `capacity` blocks of equal size from `start` on. To find a block from an
// address, it multiplies by a fixed-point reciprocal instead of dividing.
struct BlockGrid {
  static constexpr int kReciprocalShift = 40;

  static BlockGrid Single(uintptr_t start, size_t block_bytes) {
    return {start, 0, block_bytes, 1};
  }
  static BlockGrid Of(Range memory, size_t block_bytes) {
    return {memory.start, (uint64_t{1} << kReciprocalShift) / block_bytes + 1, block_bytes,
            memory.size() / block_bytes};
  }

  Range blocks() const { return Range::Sized(start, capacity * block_bytes); }
  Range Block(size_t index) const { return Range::Sized(start + index * block_bytes, block_bytes); }
  size_t IndexOf(uintptr_t address) const {
    return ((address - start) * reciprocal) >> kReciprocalShift;
  }
  // Whether `address` is the start of a block. Only for spans with a size class.
  bool IsOnGrid(uintptr_t address) const {
    return ((address - start) * reciprocal) % (uint64_t{1} << kReciprocalShift) < reciprocal;
  }

  uintptr_t start = 0;
  uint64_t reciprocal = 0;  // Zero if there is one block.
  size_t block_bytes = 0;
  size_t capacity = 0;
};

// A run of segments with blocks of one size and one owner.
struct alignas(kCacheLineBytes) Span {
  // Which of its owner's lists it is in.
  enum class Place : uint8_t { kNone, kPartial, kOffered, kLent };
  static constexpr uint8_t kNoClass = 255;  // One block, in a medium or large page.

  static constexpr int64_t kMaxGuests = 4096;

  // Blocks that are not in `free_list`, dormant or uncarved. Guests in that list count against it.
  int32_t used() const { return countdown + countdown_bias; }
  // For statistics on other threads. Approximate: the owner may be halfway through an update. A
  // guest still counts for its own span, so its host's count may be negative.
  [[gnu::no_sanitize_thread]] int64_t UsedAsSeenFromAfar() const {
    if (!has_class()) return carved.get();
    const auto waiting = static_cast<int32_t>(remote_batch >> 32) + parked.count;
    return std::clamp<int64_t>(int64_t{countdown} + countdown_bias - waiting,
                               has_guests ? -kMaxGuests : 0, static_cast<int64_t>(grid.capacity));
  }
  // Exact only while the block stays allocated or free, which is all that its users need.
  [[gnu::no_sanitize_thread]] DormantUnits DormantAsSeenFromAfar() const {
    return {{dormant.words[0], dormant.words[1]}};
  }
  // Subtracts one from `countdown`, and returns whether that leaves zero. Only one thread may write
  // it. Release: a thread that sees the new count must see all earlier writes.
  [[gnu::always_inline]] bool CountDown() {
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
    // The compiler would take four instructions for this, on the fast path of free.
    bool is_zero = false;
    asm volatile("subl $1, %0" : "+m"(countdown), "=@ccz"(is_zero) : : "memory");
    return is_zero;
#else
    const int32_t left = countdown - 1;
    __atomic_store_n(&countdown, left, __ATOMIC_RELEASE);
    return left == 0;
#endif
  }
  bool has_class() const { return size_class != kNoClass; }

  // Every free reads this first cache line. It seldom changes, so other threads keep it cached.
  // `fast_owner` is `owner` if the blocks are tiny, or else ThreadHeap::NotFast(). Null makes every
  // free take the slowest path, where higher layers hear of it.
  Relaxed<ThreadHeap*> fast_owner;
  BlockGrid grid;
  ThreadHeap* owner = nullptr;
  Page* page = nullptr;
  uint32_t serial = 0;  // Tells this span from an earlier one at its address.
  uint8_t first_segment = 0;
  uint8_t segments = 0;
  uint8_t size_class = kNoClass;
  bool zeroed =
      false;  // The OS pages past the carved blocks are untouched; for a big span, all were.

  // The second cache line. ThreadHeap says who may write the fields from here to `links`.
  alignas(kCacheLineBytes) FreeBlock* free_list = nullptr;
  int32_t countdown = 0;  // Frees left until it changes place, so that free needs only one test.
  int32_t countdown_bias = 0;
  Relaxed<uint32_t> carved;  // Blocks from this index on have never been handed out.
  Place place = Place::kNone;
  bool is_current = false;
  bool has_guests = false;
  bool has_fresh_memory = false;  // Some of it was not resident when the span was created.
  ListLinks<Span> links;

  // Blocks that other threads freed, as a packed Chain, and the link in the owner's inbox.
  std::atomic<uint64_t> remote_batch = 0;
  Span* next_in_inbox = nullptr;
  // Owned by a higher layer: the collector's record of the span, or a leak scan's suspects.
  std::atomic<void*> extension = nullptr;

  // The third cache line, which only visits and what follows them use.
  alignas(kCacheLineBytes) Chain parked;  // Free blocks that a visitor has gathered.
  DormantUnits dormant;
};
static_assert(sizeof(Span) == 3 * kCacheLineBytes);

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_SPAN_H_
