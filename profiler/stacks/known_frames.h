#ifndef TIDEMARK_PROFILER_STACKS_KNOWN_FRAMES_H_
#define TIDEMARK_PROFILER_STACKS_KNOWN_FRAMES_H_

#include <algorithm>
#include <atomic>
#include <span>

#include "base/lock.h"
#include "base/word_map.h"
#include "host/threads/fiber.h"
#include "profiler/stacks/frame_rule.h"
#include "profiler/stacks/rule_learner.h"
#include "profiler/stacks/sites.h"

namespace tidemark {

// What is known about one return address: its id as a frame, and how to get to its caller.
class KnownFrame {
 public:
  enum Kind : uint8_t {
    // The common rules. They count bytes from that register.
    kFromStackPointer,
    kFromFramePointer,
    kOtherRule,  // See KnownFrames::RuleOf.
    kOutermost,
    kNoRule,
    kFiberStart,  // These two are not frames.
    kNoReturnAddress,
  };
  static constexpr int kWordsBits = 13;
  static constexpr uint32_t kHidden = BitAt(kSiteBits) - 1;
  static constexpr size_t kNotSaved = BitAt(kWordsBits) - 1;

  // Packed by hand, since compilers make slow code of bit-fields that are copied in a loop.
  constexpr explicit KnownFrame(Kind kind = kNoReturnAddress, size_t size_words = 0,
                                size_t return_word = 0, size_t frame_pointer_word = kNotSaved)
      : bits_(return_word | size_words << kWordsBits | frame_pointer_word << 2 * kWordsBits |
              uint64_t{kind} << kKindShift | uint64_t{kHidden} << kIdShift) {}
  void SetId(uint32_t id) {
    bits_ = bits_ % BitAt(kIdShift) | uint64_t{std::min(id, kHidden)} << kIdShift;
  }

  size_t return_word() const { return bits_ & kNotSaved; }
  size_t size_words() const { return bits_ >> kWordsBits & kNotSaved; }
  size_t frame_pointer_word() const { return bits_ >> 2 * kWordsBits & kNotSaved; }
  Kind kind() const { return static_cast<Kind>(bits_ >> kKindShift & 15); }
  uint32_t id() const { return bits_ >> kIdShift; }

 private:
  static constexpr int kKindShift = 3 * kWordsBits, kIdShift = 64 - kSiteBits;
  uint64_t bits_;
};

// The KnownFrame of every address that has been seen on a stack. `table` and RuleOf need no lock;
// the caller must serialise the other calls.
class KnownFrames {
 public:
  // Set in an address that is certainly code, and so need not look like a return address.
  static constexpr uintptr_t kCertain = BitAt(63);

  // Open-addressed. An outgrown one is not freed, since readers may still be in it.
  struct Table {
    static constexpr uintptr_t kEmpty = 0, kForgotten = ~uintptr_t{0};
    struct Slot {
      // Sequentially consistent, and stored last, so that a reader who finds it sees `frame`.
      std::atomic<uintptr_t> address;
      Relaxed<KnownFrame> frame;
    };

    static size_t Home(uintptr_t address) { return address ^ address >> 12; }
    Slot& operator[](size_t at) const { return slots[at & mask]; }
    // Null if it is unknown.
    [[gnu::always_inline]] const Slot* Find(uintptr_t address) const {
      for (size_t at = Home(address);; ++at) {
        const uintptr_t key = (*this)[at].address;
        if (key == kEmpty) return nullptr;
        if (key == address) [[likely]]
          return &(*this)[at];
      }
    }
    bool Insert(uintptr_t address, KnownFrame frame) const;

    Slot* slots;
    size_t mask;
  };

  // Frames in `hidden` code get no id.
  KnownFrames(MetadataArena& metadata, Sites& sites, Modules& modules, Range hidden)
      : metadata_(metadata),
        sites_(sites),
        modules_(modules),
        hidden_(hidden),
        other_rules_(metadata) {}

  // A copy may miss the addresses that are learnt after it was taken.
  const Table& table() const { return *table_; }
  const FrameRule& RuleOf(KnownFrame frame) const { return other_rules_[frame.size_words()]; }

  KnownFrame FindOrLearn(uintptr_t address);
  // Until this is called, no frame has a rule.
  void UseLearner(RuleLearner& learner) { learner_ = &learner; }
  void Forget(Range code);

 private:
  KnownFrame Learn(uintptr_t address);
  KnownFrame Compress(const FrameRule& rule);
  bool Grow();

  MetadataArena& metadata_;
  Sites& sites_;
  Modules& modules_;
  const Range hidden_;
  const uintptr_t fiber_return_address_ = ~FindFiberReturnAddress();
  RuleLearner* learner_ = nullptr;
  StableTable<FrameRule, BitAt(KnownFrame::kWordsBits)> other_rules_;
  Table::Slot no_slot_{};
  const Table no_table_{&no_slot_, 0};
  // Sequentially consistent, so that a reader of a new table sees its slots.
  std::atomic<const Table*> table_ = &no_table_;
  size_t used_slots_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_KNOWN_FRAMES_H_
