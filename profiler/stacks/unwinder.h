#ifndef TIDEMARK_PROFILER_STACKS_UNWINDER_H_
#define TIDEMARK_PROFILER_STACKS_UNWINDER_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "allocator/geometry.h"
#include "base/word_map.h"
#include "host/threads/fiber.h"
#include "profiler/stacks/frame_rule.h"
#include "profiler/stacks/rule_learner.h"
#include "profiler/stacks/trace.h"

namespace tidemark {

// Unwinds one piece of a stack with cached FrameRules, and records the words that it relied on as
// Checks, from which Stacks builds a Trace. The caller must serialise calls.
class Unwinder {
 public:
  struct Walk {
    std::array<uintptr_t, Piece::kFrames> addresses;
    size_t depth;
    Piece::End end;
    StackPosition next;  // If the stack continues.
    size_t next_address_word;
    std::array<Check, Trace::kMaxChecks> checks;
    size_t check_count;
    bool repeatable;  // False if the checks alone do not prove the result.
  };

  // Frames in `hidden` code are left out.
  Unwinder(MetadataArena& metadata, Range hidden)
      : hidden_(hidden), rules_(metadata), metadata_(metadata) {}

  // Until this is called, every walk yields only one frame.
  void UseLearner(RuleLearner& learner) { learner_ = &learner; }
  void ForgetRulesIn(Range code);

  // The result is valid until the next call.
  const Walk& Unwind(StackPosition start);

 private:
  struct Registers {
    uintptr_t stack_pointer;
    uintptr_t frame_pointer;
    uintptr_t frame_pointer_slot;  // The address it was loaded from, or zero if unknown.
    bool frame_pointer_checked;
  };

  void Continue(const Registers& registers, uintptr_t address);
  bool Step(const FrameRule& rule, Registers& registers, uintptr_t& address);
  bool IsReturnAddress(uintptr_t address);
  FrameRule RuleAt(uintptr_t address);
  uintptr_t Locate(FrameRule::Place place, Registers& registers, uintptr_t caller_stack_pointer);
  bool Load(uintptr_t slot, uintptr_t& value);
  void AddCheck(uintptr_t slot, bool relative);

  const Range hidden_;
  const uintptr_t fiber_return_address_ = ~FindFiberReturnAddress();
  RuleLearner* learner_ = nullptr;
  WordMap<FrameRule> rules_;
  MetadataArena& metadata_;
  StackPosition start_{};
  uintptr_t readable_page_ = 0;
  Walk walk_{};
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_UNWINDER_H_
