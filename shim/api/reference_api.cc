// tidemark.h: references, their queues, and finalizers.

#include "host/threads/host_thread.h"
#include "shim/api/api_guard.h"
#include "shim/api/handles.h"
#include "shim/export.h"
#include "shim/life_cycle.h"

namespace tidemark {

namespace {

References& AllReferences() { return ExistingCollector()->references(); }

tidemark_ref* CreateReference(void* block, tidemark_ref_kind kind, tidemark_ref_queue* queue,
                              void* data, bool is_ephemeron = false) {
  constexpr Strength kStrengths[] = {Strength::kSoft, Strength::kWeak, Strength::kPhantom};
  const auto index = static_cast<size_t>(kind);
  if (index >= std::size(kStrengths) || ExistingCollector() == nullptr ||
      (queue != nullptr && QueueOf(queue) == nullptr)) {
    return Failure(EINVAL);
  }
  Attachment* reference = nullptr;
  const int error = AllReferences().Create(AddressOf(block), kStrengths[index], QueueOf(queue),
                                           data, reference, is_ephemeron);
  return error == 0 ? reinterpret_cast<tidemark_ref*>(reference) : Failure(error);
}

int RegisterFinalizer(void* block, Finalizer run, void* data, FinalizerOrder order) {
  const ManagedBlock managed = ManagedBlockOf(block);
  if (!managed) return Status(EINVAL);
  const bool needs_thread =
      run != nullptr && !managed.span->shard->region().settings().manual_finalizers;
  const int error =
      needs_thread && !life_cycle.StartFinalizerThread()
          ? EAGAIN
          : ExistingCollector()->SetFinalizer(managed, AddressOf(block), {{run, data}, order});
  if (error == 0 && run != nullptr) ExistingCollector()->CollectIfShortOfDescriptors();
  Materialize(block);
  return Status(error);
}

}  // namespace

TIDEMARK_EXPORT tidemark_ref* tidemark_ref_create(void* block, tidemark_ref_kind kind) {
  return CreateReference(block, kind, nullptr, nullptr);
}

TIDEMARK_EXPORT tidemark_ref* tidemark_ref_create_queued(void* block, tidemark_ref_kind kind,
                                                         tidemark_ref_queue* queue, void* data) {
  return CreateReference(block, kind, queue, data);
}

TIDEMARK_EXPORT tidemark_ref* tidemark_ref_create_ephemeron(void* key, void* value,
                                                            tidemark_ref_queue* queue) {
  return CreateReference(key, TIDEMARK_REF_WEAK, queue, value, /*is_ephemeron=*/true);
}

TIDEMARK_EXPORT void* tidemark_ref_get(tidemark_ref* handle) {
  Attachment* reference = ReferenceOf(handle);
  return reference != nullptr ? AllReferences().Get(*reference) : Failure(EINVAL);
}

TIDEMARK_EXPORT void* tidemark_ref_data(tidemark_ref* handle) {
  Attachment* reference = ReferenceOf(handle);
  return reference != nullptr ? AllReferences().DataOf(*reference) : Failure(EINVAL);
}

TIDEMARK_EXPORT int tidemark_ref_cleared(tidemark_ref* handle) {
  Attachment* reference = ReferenceOf(handle);
  if (reference == nullptr) return Status(EINVAL);
  return AllReferences().IsCleared(*reference) ? 1 : 0;
}

TIDEMARK_EXPORT void tidemark_ref_destroy(tidemark_ref* handle) {
  if (Attachment* reference = ReferenceOf(handle)) {
    AllReferences().Destroy(*reference);
  } else if (handle != nullptr) {
    errno = EINVAL;
  }
}

TIDEMARK_EXPORT tidemark_ref_queue* tidemark_ref_queue_create() {
  if (!CanServeApi()) return Failure(ENOTSUP);
  ReferenceQueue* queue =
      life_cycle.GetCollector() != nullptr ? AllReferences().CreateQueue() : nullptr;
  return queue != nullptr ? reinterpret_cast<tidemark_ref_queue*>(queue) : Failure(ENOMEM);
}

TIDEMARK_EXPORT tidemark_ref* tidemark_ref_queue_take(tidemark_ref_queue* handle, int timeout_ms) {
  ReferenceQueue* queue = QueueOf(handle);
  if (queue == nullptr || timeout_ms < -1) return Failure(EINVAL);
  const int64_t deadline = timeout_ms == -1  ? kNever
                           : timeout_ms == 0 ? 0
                                             : os::Now() + timeout_ms * kMillisecond;
  Attachment* reference = WaitAtCallSite([&] { return AllReferences().Take(*queue, deadline); });
  return reference != nullptr ? reinterpret_cast<tidemark_ref*>(reference) : Failure(EAGAIN);
}

TIDEMARK_EXPORT int tidemark_ref_queue_destroy(tidemark_ref_queue* handle) {
  ReferenceQueue* queue = QueueOf(handle);
  return Status(queue != nullptr ? AllReferences().DestroyQueue(*queue) : EINVAL);
}

TIDEMARK_EXPORT int tidemark_finalizer_register(void* block, Finalizer run, void* data) {
  return RegisterFinalizer(block, run, data, FinalizerOrder::kAny);
}

TIDEMARK_EXPORT int tidemark_finalizer_register_ordered(void* block, Finalizer run, void* data) {
  return RegisterFinalizer(block, run, data, FinalizerOrder::kFirst);
}

TIDEMARK_EXPORT long tidemark_finalizers_run(tidemark_region* handle) {
  Region* region = RegionOf(handle);
  if (region == nullptr || !region->settings().manual_finalizers) return Status(EINVAL);
  return static_cast<long>(AllReferences().finalizers().RunManual(*region));
}

}  // namespace tidemark
