#include "gc/verifier.h"

#include "allocator/text.h"
#include "gc/free_block_filter.h"
#include "gc/memory_reader.h"
#include "gc/word_filter.h"

namespace tidemark {

void Verifier::ExcuseWord(uintptr_t slot, uintptr_t address) {
  Locked locked(lock_);
  if (uintptr_t* excused = excused_words_.FindOrAdd(slot)) *excused = address;
}

void Verifier::ExcuseFreedBlock(ManagedBlock block) {
  if (block.span->HasSurvived(block.index)) freed_.Add(block.range());
}

void Verifier::Check(Cycle cycle, const Cards* cards) {
  cycle_ = cycle;
  cards_ = cards;
  for (const uintptr_t word : process_.world.registers()) Reach(word & kAddressMask, 0, {});
  for (const RootRange& root : process_.roots.ranges()) {
    process_.roots.ForEachUsed(root, [&](Range used) { Scan(used, {}); });
  }
  while (!stack_.empty()) {
    const ManagedBlock block = stack_.PopBack();
    if (block.span->shape->kind == Shape::Kind::kLeaf) continue;
    const Range words = block.span->PointerWords(block.index);
    if (words.size() <= kMaxSmallBlock) {
      Scan(words, block);
      continue;
    }
    PageMap(process_.proc.pagemap)
        .ForEachUsed(words.Outward(os::PageBytes()), /*file_backed=*/false,
                     [&](Range used) { Scan(used.Intersect(words), block); });
  }
  visited_.Clear();
}

void Verifier::Scan(Range words, ManagedBlock holder) {
  const MemoryReader reader(process_.proc.memory);
  const Range window = process_.heap.window();
  const uintptr_t guard = arch::JumpBufferGuard();
  const Shape& shape = holder ? *holder.span->shape : kConservativeShape;
  for (uintptr_t start = words.start; start < words.end; start += sizeof(buffer_)) {
    const Range part = Range::Sized(start, sizeof(buffer_)).Intersect(words);
    const bool in_place = holder && holder.span->scan != ManagedSpan::Scan::kThroughKernel;
    if (!in_place && !reader.Copy(part, buffer_.data())) continue;
    const void* copy = in_place ? At(part.start) : buffer_.data();
    FreeBlockFilter free_blocks(process_.malloc_heap, reader, part, copy);
    for (uintptr_t slot = part.start; slot < part.end; slot += kWordBytes) {
      const uintptr_t word = LoadHostWord(copy, (slot - part.start) / kWordBytes);
      const bool may_be_scrambled = shape.kind == Shape::Kind::kConservative &&
                                    (!holder || holder.span->scan != ManagedSpan::Scan::kByMask);
      for (const uintptr_t address :
           {word & kAddressMask, may_be_scrambled ? Unscramble(word, guard) : 0}) {
        if (!window.Contains(address)) continue;
        if (holder ? shape.PointerMask((slot - holder.range().start) / kWordBytes, 1) != 0
                   : !free_blocks.IsFree(slot)) {
          Reach(address, slot, holder);
        }
      }
    }
  }
}

void Verifier::Reach(uintptr_t address, uintptr_t slot, ManagedBlock holder) {
  const ManagedBlock block = process_.heap.BlockAt(address);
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
