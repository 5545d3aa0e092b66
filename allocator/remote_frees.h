#ifndef TIDEMARK_ALLOCATOR_REMOTE_FREES_H_
#define TIDEMARK_ALLOCATOR_REMOTE_FREES_H_

// How a block that another thread frees gets back to its span. The freeing thread chains blocks of
// one span in its outbox, and hands over the chain with one compare-and-swap. The first chain also
// puts the span in its owner's inbox. The owner splices chains in without reading their blocks.

#include <array>
#include <atomic>
#include <cstdint>

#include "allocator/geometry.h"
#include "allocator/span.h"

namespace tidemark {

// A chain within one span packs into a word, so that it can be swapped atomically.
inline uint64_t Pack(Chain chain, const Span& span) {
  const auto offset = [&](const FreeBlock* block) {
    return (AddressOf(block) - span.grid.start) / kMinAlignment;
  };
  return offset(chain.first) | offset(chain.last) << 16 | static_cast<uint64_t>(chain.count) << 32;
}

inline Chain Unpack(uint64_t word, const Span& span) {
  const auto block = [&](int shift) {
    return At<FreeBlock>(span.grid.start + static_cast<uint16_t>(word >> shift) * kMinAlignment);
  };
  return {block(0), block(16), static_cast<int32_t>(word >> 32)};
}

// The spans of one owner that have a batch waiting.
class alignas(kCacheLineBytes) Inbox {
 public:
  // If this call adds the span to the inbox, returns about how many segments the spans there have,
  // and otherwise zero. The owner may already have released the span by the time this returns.
  size_t Deliver(Span& span, Chain batch) {
    // Relaxed: the exchange below validates the value, and the blocks that it names are not read.
    uint64_t earlier = span.remote_batch.load(std::memory_order_relaxed);
    Chain joined;
    do {
      const Chain waiting = Unpack(earlier, span);
      batch.last->next = earlier != 0 ? waiting.first : nullptr;
      joined = {batch.first, earlier != 0 ? waiting.last : batch.last, batch.count + waiting.count};
      // Release: the owner must see the blocks' links. Acquire: the owner's read of next_in_inbox
      // must precede our write to it below.
    } while (!span.remote_batch.compare_exchange_weak(earlier, Pack(joined, span),
                                                      std::memory_order_acq_rel));
    if (earlier != 0) return 0;
    const size_t segments = segments_.get() + span.segments;
    segments_.set(segments);
    // Sequentially consistent: whoever drains the inbox must see `next_in_inbox`.
    span.next_in_inbox = first_.load();
    while (!first_.compare_exchange_weak(span.next_in_inbox, &span)) {
    }
    return segments;
  }

  bool empty() const { return first_.load() == nullptr; }

  // Calls receive(span, batch). Only for the thread that has claimed the heap, or visits it.
  template <typename Receive>
  void Drain(Receive receive) {
    if (empty()) return;
    segments_.set(0);
    // Acquire: must see the next_in_inbox that Deliver wrote in each span.
    for (Span* span = first_.exchange(nullptr, std::memory_order_acquire); span != nullptr;) {
      Span* next = span->next_in_inbox;
      // Acquire: must see the blocks' links. Release: the read of next_in_inbox must precede the
      // next Deliver's write to it.
      const uint64_t word = span->remote_batch.exchange(0, std::memory_order_acq_rel);
      receive(*span, Unpack(word, *span));
      span = next;
    }
  }

 private:
  std::atomic<Span*> first_ = nullptr;
  Relaxed<size_t> segments_;
};

// Gathers one thread's frees of other threads' blocks into a batch for each span. It holds back at
// most kSlots * kBatchBytes (1 MiB).
class Outbox {
 public:
  // Calls send(span, batch) for each batch that is ready.
  template <typename Send>
  void Add(Span& span, FreeBlock* block, Send send) {
    Slot& slot = slots_[(span.grid.start >> kSegmentShift) * kSpread >> (64 - kSlotBits)];
    if (slot.span != &span) [[unlikely]] {
      Flush(slot, send);
      slot = {&span, {nullptr, block, 0}, 0};
    }
    block->next = slot.batch.first;
    slot.batch.first = block;
    ++slot.batch.count;
    slot.bytes += span.grid.block_bytes;
    if (slot.bytes >= kBatchBytes) [[unlikely]] {
      Flush(slot, send);
    }
  }

  template <typename Send>
  void FlushAll(Send send) {
    for (Slot& slot : slots_) Flush(slot, send);
  }

 private:
  static constexpr int kSlotBits = 6;
  static constexpr size_t kSlots = size_t{1} << kSlotBits;
  static constexpr size_t kBatchBytes = 16 * kKiB;
  static constexpr uint64_t kSpread = 0x9e3779b97f4a7c15;

  struct Slot {
    Span* span = nullptr;
    Chain batch;
    size_t bytes = 0;
  };

  template <typename Send>
  static void Flush(Slot& slot, Send send) {
    if (slot.span != nullptr) send(*std::exchange(slot.span, nullptr), slot.batch);
  }

  std::array<Slot, kSlots> slots_;
};

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_REMOTE_FREES_H_
