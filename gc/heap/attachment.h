#ifndef TIDEMARK_GC_HEAP_ATTACHMENT_H_
#define TIDEMARK_GC_HEAP_ATTACHMENT_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/list.h"
#include "base/relaxed.h"
#include "base/word_map.h"

namespace tidemark {

class Shard;
struct ManagedSpan;
struct ReferenceQueue;

// The first four are in the order in which a cycle deals with them. kOwner is no reference: it
// records the memory that its block owns elsewhere, and ends when a weak one would.
enum class Strength : uint8_t { kSoft, kWeak, kFinal, kPhantom, kOwner };
inline constexpr size_t kStrengthCount = 5;

using Finalizer = void (*)(void* block, void* data);

// What a finalizer makes others wait for. None is due while its block can be reached from the
// unreachable block of a finalizer that is not kAny.
enum class FinalizerOrder : uint8_t {
  kAny,
  kFirst,          // Its block's pointers to itself are ignored.
  kStrictlyFirst,  // They are not, and so keep it from ever being due.
  kFirstOfLast,    // As kStrictlyFirst, and it also waits for kAny finalizers that reach its block.
};

// A reference or a finalizer, attached to one managed block. The record lies in memory that is
// scanned as a root, so `data` keeps what it points to alive. So does `target`, unless it is
// *hidden*: stored inverted, so that markers see no pointer. Weak and phantom targets are always
// hidden, a soft one when memory is short, and a finalizer's until it is due to run.
//
// While the record is attached, the lock of its block's shard guards it.
struct Attachment {
  enum class State : uint8_t { kAttached, kDue, kQueued, kDetached };
  static constexpr uint16_t kMagic = 0x7d3f;

  // Zero once cleared. Sequentially consistent: a thread that finds References::gate_ open again
  // must not read a target that the cycle has cleared.
  uintptr_t address() const {
    const uintptr_t word = target;
    return static_cast<intptr_t>(word) < 0 ? ~word : word;
  }
  bool hidden() const { return static_cast<intptr_t>(target.load()) < 0; }
  void PointAt(uintptr_t to, bool hide) { target = hide ? ~to : to; }

  std::atomic<uintptr_t> target = 0;
  void* data = nullptr;
  union {
    ReferenceQueue* queue = nullptr;
    Finalizer run;
  };
  union {
    Relaxed<int64_t> last_used{};  // For a soft reference.
    Attachment* next_due;
    size_t owned_bytes;
    size_t ephemeron_position;  // In Ephemerons, if `hides_data`.
  };
  ListLinks<Attachment> links;  // With the others of its block, then in its queue.
  std::atomic<Shard*> shard = nullptr;
  uint32_t logged_in_cycle = 0;
  uint16_t magic = kMagic;
  Strength strength : 3 = Strength::kWeak;
  FinalizerOrder order : 2 = FinalizerOrder::kAny;
  bool is_ephemeron : 1 = false;
  bool hides_data : 1 =
      false;  // An ephemeron's `data`, if that is a managed block, is inverted too.
  State state = State::kAttached;
};
static_assert(sizeof(Attachment) == kCacheLineBytes);

struct SpanAttachments {
  SpanAttachments(ManagedSpan& span, MetadataArena& metadata) : span(span), by_block(metadata) {}

  ManagedSpan& span;
  ListLinks<SpanAttachments> links;  // In its shard.

  WordMap<List<Attachment>> by_block;  // By block index + 1. A finalizer comes first.
  std::array<size_t, kStrengthCount> counts{};
};

// Finalizers that are due, oldest first.
struct FinalizerQueue {
  void Push(Attachment& finalizer) {
    finalizer.next_due = nullptr;
    (first == nullptr ? first : last->next_due) = &finalizer;
    last = &finalizer;
    size.set(size.get() + 1);
  }
  Attachment* Pop() {
    if (first == nullptr) return nullptr;
    size.set(size.get() - 1);
    return std::exchange(first, first->next_due);
  }

  Attachment* first = nullptr;
  Attachment* last = nullptr;
  Relaxed<size_t> size;  // It may be read without the queue's lock.
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_ATTACHMENT_H_
