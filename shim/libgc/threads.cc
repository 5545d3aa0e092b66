#include <dlfcn.h>
#include <pthread.h>

#include <cerrno>
#include <csignal>

#include "shim/export.h"
#include "shim/libgc/client.h"
#include "shim/runtime.h"
#include "shim/thread_state.h"

namespace tidemark {

// Threads and stacks. The collector finds all of them by itself, so a registration is only noted.
namespace libgc {

namespace {

struct StackBase {
  void* cold_end;
};

enum class Registration : uint8_t { kUnknown, kRegistered, kUnregistered };
constinit thread_local Registration registration = Registration::kUnknown;
constinit thread_local void* declared_stack_end = nullptr;

// It lives in root memory, since `argument` may be the only pointer to a block.
struct ThreadStart {
  static void* Run(void* raw) {
    auto& start = *static_cast<ThreadStart*>(raw);
    void* (*const main)(void*) = start.main;
    void* argument = start.argument;
    start.Discard();
    registration = Registration::kRegistered;
    return main(argument);
  }
  void Discard() {
    argument = nullptr;  // Free records are scanned too.
    Runtime::Existing().root_memory.Delete(this);
  }

  void* (*main)(void*);
  void* volatile argument;
};

}  // namespace

TIDEMARK_EXPORT int GC_thread_is_registered() {
  return registration == Registration::kRegistered ||
                 (registration == Registration::kUnknown && this_thread.is_main)
             ? 1
             : 0;
}

TIDEMARK_EXPORT int GC_register_my_thread(const StackBase* base) {
  client.Start();
  if (GC_thread_is_registered() != 0) return kDuplicate;
  registration = Registration::kRegistered;
  declared_stack_end = base->cold_end;
  return kSuccess;
}

TIDEMARK_EXPORT int GC_unregister_my_thread() {
  registration = Registration::kUnregistered;
  return kSuccess;
}

TIDEMARK_EXPORT int GC_get_stack_base(StackBase* base) {
  if (this_host_thread.stack.empty()) this_host_thread.LearnStack();
  base->cold_end = At(this_host_thread.stack.end);
  return this_host_thread.stack.empty() ? kUnimplemented : kSuccess;
}

// A thread's handle is the address of its `declared_stack_end`.
TIDEMARK_EXPORT void* GC_get_my_stackbottom(StackBase* base) {
  base->cold_end =
      declared_stack_end != nullptr || !this_thread.is_main ? declared_stack_end : GC_stackbottom;
  if (base->cold_end == nullptr) GC_get_stack_base(base);
  return &declared_stack_end;
}

TIDEMARK_EXPORT void GC_set_stackbottom(void* thread, const StackBase* base) {
  if (!client.has_started()) GC_stackbottom = static_cast<char*>(base->cold_end);
  *(thread != nullptr ? static_cast<void**>(thread) : &declared_stack_end) = base->cold_end;
}

TIDEMARK_EXPORT void* GC_call_with_stack_base(void* (*call)(StackBase*, void*), void* data) {
  StackBase base{&base};
  // Materialize prevents a tail call: the frame must outlive the callee's.
  return Materialize(call(&base, data));
}

TIDEMARK_EXPORT void* GC_do_blocking(void* (*call)(void*), void* data) { return call(data); }
TIDEMARK_EXPORT void* GC_call_with_gc_active(void* (*call)(void*), void* data) {
  return call(data);
}
// Cycles pass over the dead part of a stack.
TIDEMARK_EXPORT void* GC_clear_stack(void* result) { return result; }

TIDEMARK_EXPORT int GC_pthread_create(pthread_t* handle, const pthread_attr_t* attributes,
                                      void* (*main)(void*), void* argument) {
  client.Start();
  auto* start = Runtime::Existing().root_memory.New<ThreadStart>(ThreadStart{main, argument});
  if (start == nullptr) return EAGAIN;
  const int error = pthread_create(handle, attributes, ThreadStart::Run, start);
  if (error != 0) start->Discard();
  return error;
}

TIDEMARK_EXPORT int GC_pthread_join(pthread_t thread, void** result) {
  return pthread_join(thread, result);
}
TIDEMARK_EXPORT int GC_pthread_detach(pthread_t thread) { return pthread_detach(thread); }
TIDEMARK_EXPORT int GC_pthread_cancel(pthread_t thread) { return pthread_cancel(thread); }
TIDEMARK_EXPORT void GC_pthread_exit(void* result) { pthread_exit(result); }
TIDEMARK_EXPORT int GC_pthread_sigmask(int how, const sigset_t* signals, sigset_t* before) {
  return pthread_sigmask(how, signals, before);
}
TIDEMARK_EXPORT void* GC_dlopen(const char* name, int flags) { return dlopen(name, flags); }

}  // namespace libgc

}  // namespace tidemark
