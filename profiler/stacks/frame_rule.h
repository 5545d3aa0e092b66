#ifndef TIDEMARK_PROFILER_STACKS_FRAME_RULE_H_
#define TIDEMARK_PROFILER_STACKS_FRAME_RULE_H_

#include <cstdint>

namespace tidemark {

// An unwind rule: how to recover the caller's stack pointer, return address and frame pointer at
// one code address.
struct FrameRule {
  // A register plus an offset or, if `stored`, the word in memory at that address.
  struct Place {
    enum Base : uint8_t { kUnknown, kStackPointer, kFramePointer, kCallerStackPointer };

    bool operator==(const Place&) const = default;

    Base base = kUnknown;
    bool stored = false;
    int32_t offset = 0;
  };

  bool operator==(const FrameRule&) const = default;
  bool has_caller() const { return stack_pointer.base != Place::kUnknown && return_address.stored; }
  // Whether the previous frame was interrupted by a signal, as opposed to making a call.
  bool is_signal_frame() const {
    return stack_pointer.stored && return_address.base == Place::kStackPointer;
  }

  Place stack_pointer{};
  Place return_address{};
  Place frame_pointer{};
  bool is_outermost = false;  // The unwind tables say that the frame has no caller.
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_FRAME_RULE_H_
