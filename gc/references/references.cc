#include "gc/references/references.h"

#include <cerrno>
#include <optional>

#include "base/os.h"

namespace tidemark {

int References::Create(uintptr_t target, Strength strength, ReferenceQueue* queue, void* data,
                       Attachment*& reference, bool is_ephemeron) {
  const ManagedBlock block = heap_.BlockAt(target);
  if (!block) return EINVAL;
  // Defer stops: until the reference is attached, only this thread's registers keep the block
  // alive.
  CriticalSection critical;
  reference = root_memory_.New<Attachment>();
  if (reference == nullptr) return ENOMEM;
  reference->strength = strength;
  reference->data = data;
  reference->queue = queue;
  reference->PointAt(target, /*hide=*/strength != Strength::kSoft);
  if (strength == Strength::kSoft) reference->last_used.set(os::Now());
  reference->is_ephemeron = is_ephemeron;
  const bool listed = !is_ephemeron || !heap_.BlockAt(AddressOf(data)) || Enlist(*reference);
  const auto attach = [&] {
    Locked locked(block.span->shard->lock());
    return Attach(*reference, block);
  };
  if (!listed || !attach()) {
    Delist(*reference);
    Delete(*reference);
    return ENOMEM;
  }
  if (queue != nullptr) {
    Locked queue_locked(queue_lock_);
    ++queue->references;
  }
  return 0;
}

bool References::Enlist(Attachment& ephemeron) {
  Locked locked(ephemerons_.lock());
  const std::optional<size_t> position = ephemerons_.Add(&ephemeron);
  if (!position) return false;
  ephemeron.ephemeron_position = *position;
  ephemeron.hides_data = true;
  ephemeron.data = At(~AddressOf(ephemeron.data));
  return true;
}

void References::Delist(const Attachment& ephemeron) {
  if (!ephemeron.hides_data) return;
  Locked locked(ephemerons_.lock());
  ephemerons_.Remove(ephemeron.ephemeron_position);
}

bool References::IsReference(const void* handle) const {
  const auto* reference = static_cast<const Attachment*>(handle);
  return AddressOf(handle) % kCacheLineBytes == 0 &&
         root_memory_.mapped().Contains(AddressOf(handle)) &&
         reference->magic == Attachment::kMagic && reference->strength != Strength::kFinal &&
         reference->strength != Strength::kOwner;
}

void* References::Get(Attachment& reference) {
  if (reference.strength == Strength::kPhantom) return nullptr;
  if (reference.strength == Strength::kSoft) reference.last_used.set(os::Now());
  CriticalSection critical;
  return Materialize(gate_ == Gate::kOpen ? At(reference.address()) : GetThroughGate(reference));
}

// If the gate hands out an ephemeron's key, the cycle keeps its value too.
void* References::DataOf(Attachment& reference) {
  if (!reference.is_ephemeron) return reference.data;
  const CriticalSection critical;
  if (Get(reference) == nullptr) return nullptr;
  return Materialize(reference.hides_data ? At(~AddressOf(reference.data)) : reference.data);
}

void* References::GetThroughGate(Attachment& reference) {
  if (gate_ == Gate::kLogging) {
    Locked locked(gets_lock_);
    if (gate_ == Gate::kLogging) {
      const uintptr_t target = reference.address();
      if (target != 0 && std::exchange(reference.logged_in_cycle, cycle_.number) != cycle_.number) {
        gets_.PushBack(target);
      }
      return At(target);
    }
  }
  return At(TargetIfLive(reference));
}

// Agrees with Get even if ReferenceProcessor has not yet cleared the reference.
bool References::IsCleared(Attachment& reference) {
  const CriticalSection critical;
  if (reference.strength == Strength::kPhantom || gate_ < Gate::kHeld) return reference.target == 0;
  return TargetIfLive(reference) == 0;
}

uintptr_t References::TargetIfLive(const Attachment& reference) {
  for (;; os::Sleep(20 * kMicrosecond)) {
    // With the lock held, the processor cannot clear the reference and go on to mark or sweep.
    const LockedShardOf shard(reference);
    const uintptr_t target = reference.address();
    const ManagedBlock block = heap_.BlockAt(target);
    const Gate gate = gate_;
    if (!block || gate < Gate::kHeld || !shard->IsCondemned(*block.span) ||
        block.span->IsLive(cycle_, block.index))
      return target;
    if (gate == Gate::kClosed) return 0;
  }
}

void References::Destroy(Attachment& reference) {
  Delist(reference);
  if (const LockedShardOf shard(reference);
      const ManagedBlock block = heap_.BlockAt(reference.address())) {
    Detach(reference, block);
    DropTableIfEmpty(*block.span);
  }
  if (reference.queue != nullptr) {
    Locked locked(queue_lock_);
    if (reference.state == Attachment::State::kQueued) reference.queue->cleared.Remove(&reference);
    --reference.queue->references;
  }
  Delete(reference);
}

bool References::IsQueue(const void* handle) const {
  return AddressOf(handle) % kCacheLineBytes == 0 &&
         heap_.metadata().mapped().Contains(AddressOf(handle)) &&
         static_cast<const ReferenceQueue*>(handle)->self == handle;
}

Attachment* References::Take(ReferenceQueue& queue, int64_t deadline) {
  for (bool time_is_left = true;;) {
    uint32_t seen = 0;
    {
      Locked locked(queue_lock_);
      if (Attachment* reference = queue.cleared.PopFront()) {
        reference->state = Attachment::State::kDetached;
        return reference;
      }
      seen = queue.arrivals;
    }
    if (!time_is_left) return nullptr;
    time_is_left = os::Wait(queue.arrivals, seen, deadline);
  }
}

int References::DestroyQueue(ReferenceQueue& queue) {
  Locked locked(queue_lock_);
  if (queue.references != 0) return EBUSY;
  heap_.metadata().Delete(&queue);
  return 0;
}

int References::SetFinalizer(ManagedBlock block, uintptr_t address, const FinalizerRequest& request,
                             FinalizerCall* replaced) {
  Locked locked(block.span->shard->lock());
  const List<Attachment>* others = AttachmentsOf(block, /*create=*/false);
  Attachment* earlier = others != nullptr ? others->first() : nullptr;
  if (earlier != nullptr && (earlier->strength != Strength::kFinal ||
                             (request.spares_due && earlier->state == Attachment::State::kDue)))
    earlier = nullptr;
  if (request.call.run != nullptr) {
    auto* finalizer = root_memory_.New<Attachment>();
    if (finalizer == nullptr) return ENOMEM;
    finalizer->strength = Strength::kFinal;
    finalizer->order = request.order;
    finalizer->data = request.call.data;
    finalizer->run = request.call.run;
    finalizer->PointAt(address, /*hide=*/true);
    if (!Attach(*finalizer, block)) {
      Delete(*finalizer);
      return ENOMEM;
    }
    if (request.order != FinalizerOrder::kAny && !any_ordered_.get()) any_ordered_.set(true);
  }
  if (replaced != nullptr)
    *replaced = earlier != nullptr ? FinalizerCall{earlier->run, earlier->data} : FinalizerCall{};
  if (earlier != nullptr) CancelFinalizer(*earlier, block);
  DropTableIfEmpty(*block.span);
  return 0;
}

int References::SetOwnedBytes(ManagedBlock block, size_t bytes) {
  Locked locked(block.span->shard->lock());
  const List<Attachment>* others = AttachmentsOf(block, /*create=*/false);
  Attachment* owner = others != nullptr ? others->first() : nullptr;
  while (owner != nullptr && owner->strength != Strength::kOwner) owner = owner->links.next;
  if (owner == nullptr) {
    if ((owner = root_memory_.New<Attachment>()) == nullptr) return ENOMEM;
    owner->strength = Strength::kOwner;
    owner->owned_bytes = 0;
    owner->PointAt(block.range().start, /*hide=*/true);
    if (!Attach(*owner, block)) {
      Delete(*owner);
      return ENOMEM;
    }
  }
  const size_t before = std::exchange(owner->owned_bytes, bytes);
  bytes >= before ? heap_.AddOwnedElsewhere(bytes - before)
                  : heap_.SubtractOwnedElsewhere(before - bytes);
  return 0;
}

void References::OnFreed(ManagedBlock block) {
  const List<Attachment>* attachments = AttachmentsOf(block, /*create=*/false);
  if (attachments == nullptr) return;
  attachments->ForEach([&](Attachment& each) {
    each.strength == Strength::kFinal ? CancelFinalizer(each, block) : Clear(each, block);
  });
  DropTableIfEmpty(*block.span);
}

bool References::Move(ManagedBlock from, ManagedBlock to) {
  Lock &from_lock = from.span->shard->lock(), &to_lock = to.span->shard->lock();
  const auto first_left = [&] {
    const List<Attachment>* attachments = AttachmentsOf(from, /*create=*/false);
    return attachments != nullptr ? attachments->first() : nullptr;
  };
  if (Locked locked(from_lock); first_left() == nullptr) return true;
  Locked move_locked(move_lock_);
  Locked locked(from_lock);
  std::optional<Locked> also_locked;
  if (&to_lock != &from_lock) also_locked.emplace(to_lock);
  const bool has_room = AttachmentsOf(to, /*create=*/true) != nullptr;
  while (Attachment* each = has_room ? first_left() : nullptr) {
    const size_t offset = std::min(
        {each->address() - from.range().start, to.span->usable_bytes(), to.range().size() - 1});
    Detach(*each, from);
    // Unhide a soft target: the cycle that hid it may not look for the reference in the new span.
    each->PointAt(to.range().start + offset, each->hidden() && each->strength != Strength::kSoft);
    Attach(*each, to);
  }
  DropTableIfEmpty(*from.span);
  DropTableIfEmpty(*to.span);
  return has_room;
}

void References::ForEachInnerLock(LockVisitor visit) {
  visit(gets_lock_);
  visit(queue_lock_);
  finalizers_.ForEachLock(visit);
}

List<Attachment>* References::AttachmentsOf(ManagedBlock block, bool create) {
  block.span->shard->lock().AssertHeld();
  SpanAttachments*& table = block.span->attachments;
  if (table == nullptr && create) {
    table = heap_.metadata().New<SpanAttachments>(*block.span, heap_.metadata());
    if (table != nullptr) block.span->shard->attachments().PushBack(table);
  }
  if (table == nullptr) return nullptr;
  return create ? table->by_block.FindOrAdd(block.index + 1)
                : table->by_block.Find(block.index + 1);
}

bool References::Attach(Attachment& attachment, ManagedBlock block) {
  List<Attachment>* attachments = AttachmentsOf(block, /*create=*/true);
  if (attachments == nullptr) {
    DropTableIfEmpty(*block.span);
    return false;
  }
  attachment.strength == Strength::kFinal ? attachments->PushFront(&attachment)
                                          : attachments->PushBack(&attachment);
  ++block.span->attachments->counts[static_cast<size_t>(attachment.strength)];
  attachment.shard = block.span->shard;
  if (!any_.get()) any_.set(true);
  return true;
}

void References::Detach(Attachment& attachment, ManagedBlock block) {
  TIDEMARK_ASSERT(block.span->attachments->counts[static_cast<size_t>(attachment.strength)] != 0);
  AttachmentsOf(block, /*create=*/false)->Remove(&attachment);
  --block.span->attachments->counts[static_cast<size_t>(attachment.strength)];
}

void References::DropTableIfEmpty(ManagedSpan& span) {
  if (span.attachments == nullptr ||
      span.attachments->counts != decltype(span.attachments->counts){}) {
    return;
  }
  span.shard->attachments().Remove(span.attachments);
  heap_.metadata().Delete(std::exchange(span.attachments, nullptr));
}

void References::Clear(Attachment& reference, ManagedBlock block) {
  Detach(reference, block);
  if (reference.strength == Strength::kOwner) {
    heap_.SubtractOwnedElsewhere(reference.owned_bytes);
    return Delete(reference);
  }
  reference.target = 0;
  if (reference.queue == nullptr) return;
  Locked locked(queue_lock_);
  ReferenceQueue& queue = *reference.queue;
  const bool was_empty = queue.cleared.empty();
  reference.state = Attachment::State::kQueued;
  queue.cleared.PushBack(&reference);
  ++queue.arrivals;
  if (was_empty) os::Wake(queue.arrivals);
}

// A due finalizer stays in its queue, with no target; RunFirst deletes it.
void References::CancelFinalizer(Attachment& finalizer, ManagedBlock block) {
  Detach(finalizer, block);
  if (finalizer.state != Attachment::State::kDue) return Delete(finalizer);
  finalizer.target = 0;
  finalizer.data = nullptr;
}

void References::Delete(Attachment& attachment) {
  // Free records are scanned too. Volatile, or the compiler drops stores to a dying object.
  attachment.target = 0;
  *static_cast<void* volatile*>(&attachment.data) = nullptr;
  *static_cast<volatile uint16_t*>(&attachment.magic) = 0;
  root_memory_.Delete(&attachment);
}

}  // namespace tidemark
