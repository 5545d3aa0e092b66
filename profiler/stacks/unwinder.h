#ifndef TIDEMARK_PROFILER_STACKS_UNWINDER_H_
#define TIDEMARK_PROFILER_STACKS_UNWINDER_H_

#include "absl/functional/function_ref.h"
#include "profiler/stacks/known_frames.h"
#include "profiler/stacks/trace.h"

namespace tidemark {

// Walks one stack by the rules in KnownFrames, and records in a Trace the words that it relied on.
// It takes no lock unless it meets a new address.
class Unwinder {
 public:
  struct Result {
    size_t depth;
    Piece::End end;
    bool repeatable;  // False if the trace alone does not prove the result.
  };

  // learn(address) does what KnownFrames::FindOrLearn does, under the lock.
  Unwinder(const KnownFrames& known, absl::FunctionRef<KnownFrame(uintptr_t)> learn, Caller caller,
           Trace& trace);

  // Fills `frames` with ids, innermost first, until it is full or the stack ends.
  Result Unwind(std::span<uint32_t> frames);

 private:
  struct Registers {
    uintptr_t stack_pointer;
    uintptr_t frame_pointer_slot;  // Where the frame pointer was saved, or zero if that is unknown.
  };

  // The walk so far.
  struct Position {
    Registers registers;
    uintptr_t address;  // Of the next frame.
    uintptr_t slot;     // Where `address` was read. Zero for the first.
    uint32_t* next_frame;
  };

  void TakePlainFrames(Position& position, const uint32_t* last_frame);
  // These return the address of the word that holds the caller's return address, or zero.
  uintptr_t Step(KnownFrame frame, Registers& registers);
  uintptr_t Step(const FrameRule& rule, Registers& registers);

  uintptr_t Locate(FrameRule::Place place, Registers registers, uintptr_t caller_stack_pointer);
  uintptr_t FramePointer(Registers registers);
  bool CanRead(uintptr_t slot) {
    return (readable_.Contains(slot) && slot % kWordBytes == 0) || Probe(slot);
  }
  bool MayLeaveStack(uintptr_t from, uintptr_t to) const;
  bool Probe(uintptr_t slot);
  void AddCheck(uintptr_t slot, bool relative);

  const KnownFrames& known_;
  const absl::FunctionRef<KnownFrame(uintptr_t)> learn_;
  const Caller caller_;
  Trace& trace_;
  size_t check_count_ = 0;
  bool repeatable_ = true;
  uintptr_t checked_frame_pointer_slot_ = 0;
  Range own_stack_;  // From here up. Empty on a fiber or a signal stack.
  Range readable_;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_UNWINDER_H_
