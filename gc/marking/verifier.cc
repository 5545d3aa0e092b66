#include "gc/marking/verifier.h"

#include "base/text.h"
#include "host/memory/free_block_filter.h"
#include "host/memory/memory_reader.h"
#include "host/threads/own_thread.h"
#include "host/threads/signal_stack.h"

namespace tidemark {

namespace {

bool HoldsPointerAt(ManagedBlock block, uintptr_t slot) {
  return block.span->PointerWords(block.index).Contains(slot) &&
         block.span->shape->PointerMask((slot - block.range().start) / kWordBytes, 1) != 0;
}

}  // namespace

void Verifier::ExcuseWord(uintptr_t slot, uintptr_t address) {
  Locked locked(lock_);
  if (uintptr_t* excused = excused_words_.FindOrAdd(slot)) *excused = address;
}

void Verifier::ExcuseFreedBlock(ManagedBlock block) {
  if (block.span->HasSurvived(block.index)) freed_.Add(block.range());
}

void Verifier::Check(Cycle cycle, const Cards* cards, std::span<const uintptr_t> named) {
  cycle_ = cycle;
  cards_ = cards;
  for (const uintptr_t word : process_.world.registers()) Reach(word & kAddressMask, 0, {});
  for (const uintptr_t address : named) Reach(address, 0, {});
  ScanRoots();
  while (!stack_.empty()) {
    const ManagedBlock block = stack_.PopBack();
    if (block.span->shape->kind == Shape::Kind::kLeaf) continue;
    const Range words =
        block.span->conservative ? block.range() : block.span->PointerWords(block.index);
    if (words.size() <= kMaxSmallBlock) {
      Scan(words, block);
      continue;
    }
    OsPages(process_.proc)
        .ForEachUsed(words.Outward(os::PageBytes()), /*file_backed=*/false,
                     [&](Range used) { Scan(used.Intersect(words), block); });
  }
  visited_.Clear();
}

void Verifier::ScanRoots() {
  Vector<Range> skipped(heap_.metadata());
  skipped.PushBack(heap_.pages().space.extent());
  skipped.PushBack(SignalStack::AllMemory());
  for (const PageHeap* pages : {&heap_.pages(), &process_.malloc_heap.pages()}) {
    skipped.PushBack(pages->table.mapped());
    skipped.PushBack(pages->metadata.mapped());
    skipped.PushBack(Range::Sized(AddressOf(pages), sizeof(*pages)));
  }
  OwnThread::ForEach([&](int, Range stack) { skipped.PushBack(stack); });
  for (const RootRange& dead : process_.roots.dead_stacks()) skipped.PushBack(dead.range);
  const Vector<RootRegistry::Entry>& registered = process_.roots.registered();
  for (const RootRegistry::Entry& entry : registered) {
    if (entry.excluded) skipped.PushBack(entry.range.Inward(kWordBytes));
  }
  for (const Mapping& mapping : process_.roots.map()) {
    if (mapping.may_hold_roots) {
      OsPages(process_.proc).ForEachUsed(mapping.range, mapping.file_backed, [&](Range used) {
        ScanExcept(used, skipped);
      });
      continue;
    }
    for (const RootRegistry::Entry& entry : registered) {
      if (!entry.excluded) Scan(entry.range.Inward(kWordBytes).Intersect(mapping.range), {});
    }
  }
}

void Verifier::ScanExcept(Range range, std::span<const Range> skipped) {
  for (size_t i = 0; i < skipped.size() && !range.empty(); ++i) {
    if (!range.Overlaps(skipped[i])) continue;
    ScanExcept({range.start, skipped[i].start}, skipped.subspan(i + 1));
    range.start = skipped[i].end;
  }
  Scan(range, {});
}

void Verifier::Scan(Range words, ManagedBlock holder) {
  const MemoryReader reader(process_.proc.memory);
  const Range window = heap_.window();
  const uintptr_t guard = JumpBufferGuard();
  const bool conservative = !holder || holder.span->conservative;
  const bool may_be_scrambled =
      conservative && (!holder || holder.span->scan != ManagedSpan::Scan::kByMask);
  const bool in_place = holder && holder.span->scan != ManagedSpan::Scan::kThroughKernel;
  // Parts overlap by a word, for a pointer that straddles two.
  for (uintptr_t start = words.start; start < words.end; start += sizeof(buffer_) - kWordBytes) {
    const Range part = Range::Sized(start, sizeof(buffer_)).Intersect(words);
    if (!in_place && !reader.Copy(part, buffer_.data())) continue;
    const void* copy = in_place ? At(part.start) : buffer_.data();
    FreeBlockFilter free_blocks(process_.malloc_heap, reader, part, copy);
    const auto reach = [&](uintptr_t address, size_t offset) {
      const uintptr_t slot = part.start + offset;
      if (window.Contains(address) && (holder || !free_blocks.IsFree(slot)))
        Reach(address, slot, holder);
    };
    for (size_t offset = 0; offset < part.size(); offset += kWordBytes) {
      if (holder && !HoldsPointerAt(holder, part.start + offset)) continue;
      const uintptr_t word = LoadHostWord(copy, offset / kWordBytes);
      reach(word & kAddressMask, offset);
      if (may_be_scrambled) reach(Unscramble(word, guard), offset);
    }
    if (conservative)
      filter_.ForEachUnaligned(copy, part.size(), heap_.pages().space.extent(), reach);
  }
}

void Verifier::Reach(uintptr_t address, uintptr_t slot, ManagedBlock holder) {
  const ManagedBlock block = heap_.BlockAt(address);
  if (!block) return;
  const bool must_be_remembered = cards_ != nullptr && slot != 0 &&
                                  !block.span->HasSurvived(block.index) &&
                                  (!holder || holder.span->HasSurvived(holder.index));
  const char* fault = !block.span->IsLive(cycle_, block.index) ? "is reachable but was not marked"
                      : must_be_remembered && !cards_->old_to_young.Contains(slot)
                          ? "is young, and the card that points to it is not remembered"
                          : nullptr;
  if (fault != nullptr && IsExcused(slot, address)) return;
  if (fault != nullptr) {
    os::Fatal(Text<200>("verifier: ", Hex{address}, " ", fault, "; it is held at").view(), slot);
  }
  const uintptr_t unit = block.range().start / kMinAlignment;
  uint64_t* visited = visited_.FindOrAdd(unit / kWordBits);
  if (visited == nullptr || (*visited & BitAt(unit)) != 0) return;
  *visited |= BitAt(unit);
  stack_.PushBack(block);
}

bool Verifier::IsExcused(uintptr_t slot, uintptr_t address) const {
  const uintptr_t* excused = slot != 0 ? excused_words_.Find(slot) : nullptr;
  return (excused != nullptr && *excused == address) || freed_.Contains(address);
}

}  // namespace tidemark
