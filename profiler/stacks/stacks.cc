#include "profiler/stacks/stacks.h"

#include <algorithm>
#include <bit>
#include <cerrno>

#include "host/proc/loader.h"

namespace tidemark {

namespace {

constexpr size_t kTraceMemoryStep = 64 * kKiB;

uint64_t HashOf(StackPosition at, std::span<const Check> checks) {
  uint64_t hash = at.address;
  for (const Check check : checks) hash = std::rotl(hash, 11) + check.bits();
  return hash;
}

}  // namespace

Stacks::Stacks(MetadataArena& metadata, Range hidden, size_t max_frames)
    : metadata_(metadata),
      loader_(LoaderAddresses()),
      max_frames_(max_frames),
      branches_(metadata.NewArray<Branch>(size_t{1} << kBranchBits)),
      sites_(metadata),
      modules_(metadata),
      unwinder_(metadata, hidden),
      traces_(metadata),
      traces_by_module_(metadata) {}

Stacks::Found Stacks::Search(const Trace*& guess, size_t matched, StackPosition at,
                             Allocator allocator) {
  if (branches_ == nullptr) return Unwind(at, allocator);
  for (const Trace* trace = guess;;) {
    Branch& branch = BranchAt(trace, matched, at);
    const size_t before = matched;
    for (const Trace* candidate : branch) {
      const size_t count = candidate != nullptr ? candidate->Match(at) : 0;
      if (count <= before) continue;
      if (count > candidate->count) {
        guess = candidate;
        return {guess->piece, guess->depth, guess->depth != Trace::kLast ? guess->Next(at) : at};
      }
      trace = candidate;
      matched = count;
      break;
    }
    if (matched != before) continue;

    const Found found = Unwind(at, allocator);
    if (found.trace != nullptr) branch[1] = branch[0].exchange(guess = found.trace);
    return found;
  }
}

Stacks::Branch& Stacks::BranchAt(const Trace* trace, size_t matched, StackPosition at) {
  const uint64_t key = matched == 0 ? at.address
                                    : HashOf(at, trace->checks().first(matched - 1)) * 31 +
                                          trace->checks()[matched - 1].Actual(at);
  return branches_[MixBits(key) >> (64 - kBranchBits)];
}

Stacks::Found Stacks::Unwind(StackPosition at, Allocator allocator) {
  // libunwind maps memory, and another preload's wrapper may allocate for that.
  if (unwinding_) return {};
  Locked locked(lock_);
  const int host_errno = errno;
  unwinding_ = true;
  const Unwinder::Walk& walk = unwinder_.Unwind(at);
  unwinding_ = false;
  errno = host_errno;

  std::array<Frame, Piece::kFrames> buffer;
  const std::span frames(buffer.data(), walk.depth);
  for (size_t i = 0; i < walk.depth; ++i) frames[i] = modules_.Resolve(walk.addresses[i]);
  const bool innermost = (at.address & StackPosition::kInnermost) != 0;
  Found found{sites_.AddPiece(frames, walk.end, innermost ? allocator : Allocator::kUnknown)};
  if (found.piece == Sites::kEmptyPiece) return found;
  if (walk.end == Piece::kContinues)
    found = {found.piece, static_cast<uint16_t>(walk.depth), walk.next};

  Trace* trace = walk.repeatable ? Remember(walk, at, found) : nullptr;
  if (trace == nullptr ||
      (trace->first_address.get() == Trace::kUnloaded && !ListInModules(*trace, frames)))
    return found;
  trace->first_address.set(at.address);
  found.trace = trace;
  return found;
}

// Traces are never freed, since other threads read them without the lock. A new one counts as
// unloaded, and a library that comes back to the same address gets its old traces back.
Trace* Stacks::Remember(const Unwinder::Walk& walk, StackPosition at, Found found) {
  const std::span checks(walk.checks.data(), walk.check_count);
  uint64_t hash = MixBits(at.address + found.piece);
  for (const Check check : checks) hash = MixBits(hash + check.bits());
  if (Trace* const* known = traces_.Find(hash | 1)) return *known;

  void* memory =
      traces_.size() < kMaxTraces ? AllocateForTrace(sizeof(Trace) + checks.size_bytes()) : nullptr;
  Trace** entry = memory != nullptr ? traces_.FindOrAdd(hash | 1) : nullptr;
  if (entry == nullptr) return nullptr;
  const auto word_of = [&](const uintptr_t* slot) {
    return static_cast<uint16_t>((AddressOf(slot) - AddressOf(at.stack_pointer)) / kWordBytes);
  };
  *entry = new (memory)
      Trace{.first_address = Relaxed(Trace::kUnloaded),
            .piece = found.piece,
            .depth = found.depth,
            .address_word = static_cast<uint16_t>(walk.next_address_word),
            .stack_pointer_word = word_of(found.next.stack_pointer),
            .frame_pointer_word = found.next.frame_pointer_slot == at.frame_pointer_slot
                                      ? uint16_t{Check::kFramePointerSlot}
                                      : word_of(found.next.frame_pointer_slot),
            .count = static_cast<uint8_t>(checks.size()),
            .any_relative = std::ranges::any_of(checks, &Check::relative)};
  std::ranges::copy(checks, reinterpret_cast<Check*>(*entry + 1));
  return *entry;
}

// So that unloading a library takes time only for its own traces. False if memory is exhausted.
bool Stacks::ListInModules(Trace& trace, std::span<const Frame> frames) {
  if (!traces_by_module_.Resize(modules_.size())) return false;
  for (const Frame frame : frames) {
    if (frame.module == Frame::kNoModule || modules_[frame.module].is_executable) continue;
    TraceInModule*& first = traces_by_module_[frame.module];
    if (first != nullptr && first->trace == &trace) continue;
    void* link = spare_links_ != nullptr ? std::exchange(spare_links_, spare_links_->next)
                                         : AllocateForTrace(sizeof(TraceInModule));
    if (link == nullptr) return false;
    first = new (link) TraceInModule{&trace, first};
  }
  return true;
}

void* Stacks::AllocateForTrace(size_t bytes) {
  if (trace_memory_.size() < bytes) {
    const void* more = metadata_.Allocate(kTraceMemoryStep);
    if (more == nullptr) return nullptr;
    trace_memory_ = Range::Sized(AddressOf(more), kTraceMemoryStep);
  }
  return At(std::exchange(trace_memory_.start, trace_memory_.start + bytes));
}

SiteId Stacks::AddSite(SiteId inner, PieceId piece) {
  if (unwinding_) return Sites::kAbsent;
  Locked locked(lock_);
  return sites_.Add(inner, piece);
}

void Stacks::ForgetUnloaded() {
  if (unwinding_) return;
  Locked locked(lock_);
  modules_.FindUnloaded([&](uint32_t module, Range gone) {
    lock_.AssertHeld();
    unwinder_.ForgetRulesIn(gone);
    while (module < traces_by_module_.size() && traces_by_module_[module] != nullptr) {
      TraceInModule* link =
          std::exchange(traces_by_module_[module], traces_by_module_[module]->next);
      link->trace->first_address.set(Trace::kUnloaded);
      link->next = std::exchange(spare_links_, link);
    }
  });
}

StackGuesses* Stacks::AcquireGuesses() {
  if (unwinding_) return nullptr;
  Locked locked(lock_);
  StackGuesses* spare = spare_guesses_.PopFront();
  return spare != nullptr ? spare : metadata_.NewArray<StackGuesses>(1);
}

void Stacks::ReleaseGuesses(StackGuesses& guesses) {
  Locked locked(lock_);
  spare_guesses_.PushFront(&guesses);
}

void Stacks::UseLearner(RuleLearner& learner) {
  Locked locked(lock_);
  unwinder_.UseLearner(learner);
  unwinds_.set(true);
}

Frame Stacks::Resolve(uintptr_t address) {
  Locked locked(lock_);
  return modules_.Resolve(address);
}

}  // namespace tidemark
