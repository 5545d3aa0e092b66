#ifndef TIDEMARK_GC_REFERENCES_REFERENCES_H_
#define TIDEMARK_GC_REFERENCES_REFERENCES_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/lock.h"
#include "base/vector.h"
#include "gc/heap/attachment.h"
#include "gc/heap/managed_heap.h"
#include "gc/marking/indirect_marking.h"
#include "gc/references/finalizers.h"

namespace tidemark {

// Where cleared references wait for the host to take them.
struct ReferenceQueue {
  const ReferenceQueue* self = this;
  List<Attachment> cleared;
  size_t references = 0;
  std::atomic<uint32_t> arrivals = 0;  // The futex word that Take waits on.
};

// Holds the lock of the shard that guards an attachment, which realloc may be moving to another.
class LockedShardOf {
 public:
  explicit LockedShardOf(const Attachment& attachment) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    while (true) {
      shard_ = attachment.shard;
      shard_->lock().Acquire();
      if (attachment.shard == shard_) return;
      shard_->lock().Release();
    }
  }
  ~LockedShardOf() ABSL_NO_THREAD_SAFETY_ANALYSIS { shard_->lock().Release(); }
  LockedShardOf(const LockedShardOf&) = delete;
  LockedShardOf& operator=(const LockedShardOf&) = delete;

  const Shard* operator->() const { return shard_; }

 private:
  Shard* shard_ = nullptr;
};

// Implements the host's calls on soft, weak and phantom references and on finalizers.
// ReferenceProcessor is the collector's side. Functions that return an int return 0 or an errno.
class References {
 public:
  References(ManagedHeap& heap, MetadataArena& root_memory)
      : heap_(heap),
        root_memory_(root_memory),
        ephemerons_(heap.metadata()),
        gets_(heap.metadata()) {}

  // `queue` may be null. An *ephemeron* is a weak reference that keeps `data` alive only while
  // something else keeps its target.
  int Create(uintptr_t target, Strength strength, ReferenceQueue* queue, void* data,
             Attachment*& reference, bool is_ephemeron = false);
  bool IsReference(const void* handle) const;
  // The read barrier: it never returns a block that the cycle in progress will reclaim.
  void* Get(Attachment& reference);
  void* DataOf(Attachment& reference);
  bool IsCleared(Attachment& reference);
  void Destroy(Attachment& reference);

  ReferenceQueue* CreateQueue() { return heap_.metadata().New<ReferenceQueue>(); }
  bool IsQueue(const void* handle) const;
  // Null if none came before the deadline.
  Attachment* Take(ReferenceQueue& queue, int64_t deadline);
  int DestroyQueue(ReferenceQueue& queue);

  struct FinalizerCall {
    Finalizer run = nullptr;
    void* data = nullptr;
  };
  struct FinalizerRequest {
    FinalizerCall call;  // A null `run` cancels the finalizer.
    FinalizerOrder order = FinalizerOrder::kAny;
    bool spares_due = false;  // One that is due already still runs.
  };
  // `address` lies in the block, and is passed to `run`. `replaced` may be null.
  int SetFinalizer(ManagedBlock block, uintptr_t address, const FinalizerRequest& request,
                   FinalizerCall* replaced = nullptr);
  // Replaces the count of bytes that the block owns outside the heap.
  int SetOwnedBytes(ManagedBlock block, size_t bytes);
  Ephemerons& ephemerons() { return ephemerons_; }
  Finalizers& finalizers() { return finalizers_; }

  // The caller must hold the lock of the block's shard.
  void OnFreed(ManagedBlock block);
  // Moves a block's attachments, for realloc. False if memory is exhausted.
  bool Move(ManagedBlock from, ManagedBlock to);

  bool any() const { return any_.get(); }
  // Lock order: the outer locks, then the shards' locks, then the inner locks.
  void ForEachOuterLock(LockVisitor visit) {
    visit(ephemerons_.lock());
    visit(move_lock_);
  }
  void ForEachInnerLock(LockVisitor visit);

 private:
  friend class Finalizers;
  friend class ReferenceProcessor;

  // What Get must do besides loading the target.
  enum class Gate : uint8_t {
    kOpen,     // Nothing: whatever the thread does with the block, the final stop will see it.
    kLogging,  // A snapshot is being marked, and must trace the block too.
    kHeld,     // Marking has ended, but may yet be cancelled. If the block is not live, wait.
    kClosed,   // Marking has ended. If the block is not live, the reference is about to be cleared.
  };

  void* GetThroughGate(Attachment& reference);
  uintptr_t TargetIfLive(const Attachment& reference);
  List<Attachment>* AttachmentsOf(ManagedBlock block, bool create);
  bool Attach(Attachment& attachment, ManagedBlock block);
  void Detach(Attachment& attachment, ManagedBlock block);
  void DropTableIfEmpty(ManagedSpan& span);
  void Clear(Attachment& reference, ManagedBlock block);
  void CancelFinalizer(Attachment& finalizer, ManagedBlock block);
  void Delete(Attachment& attachment);
  bool Enlist(Attachment& ephemeron);
  void Delist(const Attachment& ephemeron);

  ManagedHeap& heap_;
  MetadataArena& root_memory_;
  Finalizers finalizers_{*this};
  Ephemerons ephemerons_;
  Relaxed<bool> any_;
  Relaxed<bool> any_ordered_;  // Of finalizers.
  bool any_weakened_ = false;
  Lock move_lock_;   // Lets its holder lock two shards.
  Lock queue_lock_;  // For all queues of references.

  // The gate leaves kOpen only in a stop, which cannot interrupt Get (a critical section).
  // Sequentially consistent: a Get that sees it change must not read stale marks or targets.
  alignas(kCacheLineBytes) std::atomic<Gate> gate_ = Gate::kOpen;
  Cycle cycle_;
  Lock gets_lock_;  // Also held to go from kLogging to kClosed.
  Vector<uintptr_t> gets_ TIDEMARK_GUARDED_BY(gets_lock_);
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_REFERENCES_REFERENCES_H_
