// A marker's work: how it is gathered, shared and accounted for.

#include "gc/marking/marker.h"

#include <algorithm>

#include "gc/marking/marker_inline.h"
#include "gc/marking/verifier.h"

namespace tidemark {

bool Marker::Refocus(uintptr_t address) {
  FocusOn(context_.heap.SpanAt(address));
  return address - focus_.start < focus_.bytes;
}

void Marker::Remember(uintptr_t slot, Source source, bool target_survived) {
  if (context_.cards == nullptr) return;
  const uintptr_t card = slot / kSmallestCard;
  if (source == Source::kUnmanaged && std::exchange(last_card_into_regions_, card) != card) {
    context_.cards->into_regions.Record(slot);
  }
  if (!target_survived && std::exchange(last_card_to_young_, card) != card) {
    context_.cards->old_to_young.Record(slot);
  }
}

void Marker::NoteStale(uintptr_t slot, uintptr_t address) {
  if (context_.verifier != nullptr && slot != 0) context_.verifier->ExcuseWord(slot, address);
}

void Marker::LeaveForClient(Found found) {
  Locked locked(context_.for_client_lock);
  if (!context_.for_client.PushBack({ManagedSpan::Of(found.span->span), found.index}))
    context_.doubt.set(Doubt::kOutOfMemory);
}

void Marker::AddPointer(uintptr_t address) { Follow(address, 0, Source::kYoung); }

void Marker::AddRegisters(std::span<const uintptr_t> words) {
  const auto follow = [&](uintptr_t address, size_t) { Follow(address, 0, Source::kYoung); };
  filter_.ForEachCandidate(words.data(), words.size(), window_, follow);
  filter_.ForEachUnaligned(words.data(), words.size_bytes(), extent(), follow);
}

void Marker::AddCards(Range cards) {
  Push(MarkEntry::Of(MarkEntry::kCards, WithStraddlingWord(cards)));
}

void Marker::AddRoots(Range words) {
  PushForKernel(MarkEntry::Of(MarkEntry::kRoots, WithStraddlingWord(words)));
}

Range Marker::WithStraddlingWord(Range range) const {
  const bool straddled = context_.cards != nullptr && range.end % kSmallestCard == 0 &&
                         context_.cards->straddled.Contains(range.end);
  return {range.start, range.end + (straddled ? kWordBytes : 0)};
}

void Marker::PushForKernel(MarkEntry entry) {
  if (kernel_size_ == kernel_stack_.size()) ShareKernelWork(kernel_size_ / 2);
  kernel_stack_[kernel_size_++] = entry;
}

void Marker::PushSlice(const ManagedSpan& span, MarkEntry entry) {
  span.scan == ManagedSpan::Scan::kThroughKernel ? PushForKernel(entry) : Push(entry);
}

void Marker::Share(size_t count) {
  for (size_t first = 0; first < count; first += MarkStacks::kChunkEntries) {
    const std::span chunk(&stack_[first], std::min(count - first, MarkStacks::kChunkEntries));
    if (!context_.stacks.Push(MarkStacks::StripeOf(chunk[0].start()), chunk)) {
      context_.doubt.set(Doubt::kOutOfMemory);
    }
  }
  size_ =
      std::copy(stack_.begin() + count, stack_.begin() + size_, stack_.begin()) - stack_.begin();
}

void Marker::ShareKernelWork(size_t count) {
  if (count == 0) return;
  MarkEntry* entries = kernel_stack_.data();
  if (!context_.stacks.Push(MarkStacks::kKernelStripe, {entries, count})) {
    context_.doubt.set(Doubt::kOutOfMemory);
  }
  kernel_size_ = std::copy(entries + count, entries + kernel_size_, entries) - entries;
}

void Marker::Publish() {
  // Drop all cached state: spans may be released, and the remembered sets flipped, before this
  // marker works again.
  for (const FarPointer& each : std::span(far_.data(), std::exchange(far_count_, 0))) {
    Follow(each.address, each.slot, each.source);
  }
  Refocus(0);
  cache_.Flush();
  last_card_into_regions_ = last_card_to_young_ = 0;
  Share(size_);
  ShareKernelWork(kernel_size_);
}

bool Marker::Work(int64_t deadline) {
  MarkStacks& stacks = context_.stacks;
  size_ = stacks.PopOrSteal(home_stripe_, stack_.data());
  if (size_ == 0 && reads_through_kernel_) {
    kernel_size_ = stacks.Pop(MarkStacks::kKernelStripe, kernel_stack_.data());
  }
  if (size_ + kernel_size_ == 0) return false;
  do {
    lone_words_ = 0;
    if (context_.doubt.get()) size_ = kernel_size_ = far_count_ = 0;
    if (size_ + far_count_ != 0) {
      ScanBatch();
    } else if (kernel_size_ != 0 && reads_through_kernel_) {
      ScanRange(kernel_stack_[--kernel_size_]);
    } else {
      break;
    }
    if (stacks.empty()) {
      Share(size_ / 2);
      ShareKernelWork(kernel_size_ / 2);
    }
  } while (deadline == kNever || os::Now() < deadline);
  Publish();
  stacks.Finish();
  return true;
}

}  // namespace tidemark
