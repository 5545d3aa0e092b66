#include "shim/libgc/client.h"

#include <cerrno>
#include <cstdio>

#include "base/file.h"
#include "shim/environment.h"
#include "shim/libgc/descriptors.h"
#include "shim/life_cycle.h"
#include "shim/linkage.h"
#include "shim/runtime.h"
#include "shim/thread_state.h"

namespace tidemark {

namespace libgc {

namespace {

enum Event : int {
  kStart,
  kMarkStart,
  kMarkEnd,
  kReclaimStart,
  kReclaimEnd,
  kEnd,
  kBeforeStop,
  kAfterStop,
  kBeforeResume,
  kAfterResume
};

// A number of bytes, perhaps followed by k, M or G. Zero if the variable is not set.
size_t BytesInVariable(std::string_view name) {
  const std::string_view text = TrustedVariable(name);
  if (text.empty()) return 0;
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const size_t unit = end == text.end() ? 0 : std::string_view("kKmMgG").find(*end) / 2 + 1;
  if (error == std::errc() && text.end() - end <= 1 && unit <= 3 &&
      number <= kMaxBlock >> 10 * unit)
    return number << 10 * unit;
  os::Warn(name, " is ignored: it is not a size, such as 512M");
  return 0;
}

bool IsSet(std::string_view name) { return TrustedVariable(name).data() != nullptr; }

}  // namespace

void Abort(std::string_view first, std::string_view second) {
  GC_on_abort(Text<300>(first, second).c_str());
  os::Abort();
}

void LibgcClient::WarnOnStandardError(char* format, Word argument) {
  std::fprintf(stderr, format, argument);
}

Collector& LibgcClient::Start() {
  if (!has_started()) pthread_once(&once_, [] { client.StartOnce(); });
  this_thread.PrepareForStops();
  return *collector_;
}

void LibgcClient::StartOnce() {
  if (!IsFirstCopy())
    Abort("libtidemark-gc.so includes libtidemark.so, and must be loaded ahead of it");
  if (!ComesBeforeLibc())
    Abort(
        "only a library loads libtidemark-gc.so: link the program to it too, or use `tidemark run "
        "--libgc`");
  if (GC_find_leak != 0 || IsSet("GC_FIND_LEAK")) Refuse("GC_find_leak");
  Runtime& runtime = Runtime::Get();
  if (IsSet("GC_PRINT_STATS") || IsSet("GC_PRINT_VERBOSE_STATS")) runtime.options.log = true;

  collector_ = life_cycle.GetCollector();
  if (collector_ == nullptr) Abort("there is no memory to start the collector");
  MetadataArena& metadata = collector_->heap().metadata();
  roots_in_blocks_ = metadata.New<Vector<Range>>(metadata);
  collector_->SetClient(*this);
  Region* region = collector_->Register({.name = Text<255>("libgc"), .manual_finalizers = true});
  traced_region_ = collector_->Register({.name = Text<255>("libgc, with mark procedures"),
                                         .manual_finalizers = true,
                                         .has_client_traced_blocks = true});
  if (roots_in_blocks_ == nullptr || region == nullptr || traced_region_ == nullptr)
    Abort("there is no memory to start the collector");

  // The first block's own address would keep it alive.
  GC_least_plausible_heap_addr = At(collector_->heap().window().start - kMinAlignment);
  GC_greatest_plausible_heap_addr = At(collector_->heap().window().end);
  if (GC_stackbottom == nullptr) GC_stackbottom = At<char>(this_host_thread.stack.end);
  pthread_atfork(nullptr, nullptr, [] { client.lock_ = PTHREAD_MUTEX_INITIALIZER; });
  if (IsSet("GC_DONT_GC")) ++GC_dont_gc;
  if (IsSet("GC_ALL_INTERIOR_POINTERS")) GC_all_interior_pointers = 1;
  if (const size_t divisor = BytesInVariable("GC_FREE_SPACE_DIVISOR"))
    GC_free_space_divisor = divisor;
  const size_t initial = BytesInVariable("GC_INITIAL_HEAP_SIZE"),
               limit = BytesInVariable("GC_MAXIMUM_HEAP_SIZE");
  region_ = region;
  LimitHeap(limit != 0 ? limit : limit_bytes_);
  if (initial != 0) ExpandHeap(initial);
}

bool LibgcClient::IsDisabled() {
  // Relaxed: Attend reads it again under the allocation lock.
  return std::atomic_ref(GC_dont_gc).load(std::memory_order_relaxed) != 0;
}

bool LibgcClient::Collect(StopFunction stop) {
  stop_function_ = stop;
  const bool collected = Start().Collect(/*young=*/false);
  stop_function_ = nullptr;
  if (collected) RunOrAnnounceFinalizers();
  return collected;
}

// A thread that only allocates need not wait for the lock: it will come by again soon.
void LibgcClient::Attend(bool asked, absl::FunctionRef<void()> wait) {
  if ((asked ? pthread_mutex_lock(&lock_) : pthread_mutex_trylock(&lock_)) != 0) return;
  const int host_errno = errno;
  // A callback may reach a cancellation point, which would leave the lock held.
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  const StopFunction stop = asked ? stop_function_ : default_stop_function;
  if (!IsDisabled() && (asked || is_only_explicit == 0) && (stop == nullptr || stop() == 0))
    Collection(wait);
  errno = host_errno;
  Unlock();
  pthread_setcancelstate(cancel_state, nullptr);
}

void LibgcClient::Collection(absl::FunctionRef<void()> wait) {
  const auto tell = [&](std::initializer_list<Event> events) {
    for (const Event event : events) {
      if (on_event != nullptr) on_event(event);
    }
  };
  tell({kStart});
  if (on_start != nullptr) on_start();
  tell({kBeforeStop, kAfterStop, kMarkStart});
  reclaimed_before_.set(region()->reclaimed_bytes.get());
  has_pushed_roots_.set(false);
  wait();
  // A client may take a lock in the start callback, and release it in the hook.
  if (on_start != nullptr && !has_pushed_roots_.get()) {
    const Process& process = Runtime::Existing().service_thread.load()->process();
    NamedPointers unused({}, process.roots, process.metadata);
    PushOtherRoots(unused);
  }
  ++GC_gc_no;
  allocated_before_.set(collector_->heap().allocated_bytes());
  tell({kMarkEnd, kBeforeResume, kAfterResume, kReclaimStart, kReclaimEnd, kEnd});
  if (const size_t bytes = HeapBytes();
      std::exchange(announced_heap_bytes_, bytes) != bytes && GC_on_heap_resize != nullptr)
    GC_on_heap_resize(bytes);
}

size_t LibgcClient::RunFinalizers() {
  if (!HasDueFinalizers()) return 0;
  Finalizers& finalizers = collector_->references().finalizers();
  const uintptr_t frame = AddressOf(__builtin_frame_address(0));
  nesting_ = {nesting_.IsAbove(frame) ? nesting_.depth + 1 : 1, 0, frame};
  const size_t count = finalizers.RunManual(*region()) + finalizers.RunManual(*traced_region_);
  nesting_ = {};
  return count;
}

void LibgcClient::RunOrAnnounceFinalizers() {
  if (!HasDueFinalizers()) return;
  if (GC_finalize_on_demand == 0) {
    if (!nesting_.IsAbove(AddressOf(__builtin_frame_address(0))) ||
        ++nesting_.skips >= BitAt(std::min(nesting_.depth, 30)))
      RunFinalizers();
  } else if (GC_finalizer_notifier != nullptr && announced_collection_.get() != GC_gc_no &&
             announced_collection_.exchange(GC_gc_no) != GC_gc_no) {
    GC_finalizer_notifier();
  }
}

size_t LibgcClient::HeapBytes() {
  if (!has_started()) return 0;
  const AddressSpace& space = collector_->heap().pages().space;
  const size_t bytes = std::max(space.used_bytes() + space.dirty_bytes(), least_bytes_.get());
  return std::max(limit_bytes_ != 0 ? std::min(bytes, limit_bytes_) : bytes,
                  collector_->heap().used_bytes());
}

void LibgcClient::LimitHeap(size_t bytes) {
  limit_bytes_ = bytes;
  if (!has_started()) return;
  region()->SetLimit(bytes);
  traced_region_->SetLimit(bytes);
}

// libgc would not collect until the new memory is used up.
bool LibgcClient::ExpandHeap(size_t bytes) {
  Collector& collector = Start();
  const size_t wanted = HeapBytes() + std::min(bytes, kMaxBlock);
  if (wanted > (limit_bytes_ != 0 ? limit_bytes_ : collector.heap().window().size())) return false;
  least_bytes_.set(wanted);
  collector.SetLeastHeapBytes(wanted);
  return true;
}

// Private memory is a root anyway, and the registry takes care of shared memory.
void LibgcClient::AddRoots(Range range) {
  Collector& collector = Start();
  if (range.empty()) return;
  const Locking locking(*this);
  Runtime& runtime = Runtime::Existing();
  runtime.registry.RemoveWeakSlotsWithin(range);
  const bool added =
      collector.heap().window().Overlaps(range)
          ? std::ranges::count(*roots_in_blocks_, range) != 0 || roots_in_blocks_->PushBack(range)
          : runtime.registry.HasLooseRoot(range) || runtime.registry.AddLooseRoot(range) == 0;
  if (!added) Abort("GC_add_roots", " has run out of memory");
}

void LibgcClient::RemoveRootsWithin(Range range) {
  Start();
  const Locking locking(*this);
  Runtime::Existing().registry.RemoveLooseRootsWithin(range);
  Vector<Range>& roots = *roots_in_blocks_;
  roots.Resize(
      std::remove_if(roots.begin(), roots.end(), [&](Range each) { return range.Contains(each); }) -
      roots.begin());
}

NamedPointers& LibgcClient::named(const char* function) const {
  if (named_ == nullptr)
    Abort(function, " works only in a mark procedure or in the hook that pushes roots");
  return *named_;
}

void LibgcClient::NameRoots(NamedPointers& pointers) {
  for (const Range range : *roots_in_blocks_) {
    if (const ManagedBlock block = BlockAt(At(range.start)))
      pointers.AddWordsOf(range.Intersect(block.range()));
  }
  const Process& process = Runtime::Existing().service_thread.load()->process();
  for (const StoppedThread& thread : process.world.threads())
    pointers.AddWordsOf(StackOutsideRoots(thread, process.roots.map()));
  PushOtherRoots(pointers);
}

// libgc scans the stack that a thread runs on, also in an atomic block or in shared memory.
Range LibgcClient::StackOutsideRoots(const StoppedThread& thread, const MemoryMap& map) const {
  constexpr size_t kDeepestFiber = 8 * kMiB;
  const uintptr_t bottom = thread.lowest_live;
  if (const ManagedBlock block = BlockAt(At(bottom)))
    return block.span->shape->HasOnlyPointers() ? Range{} : Range{bottom, block.range().end};
  const Mapping* mapping = map.Find(bottom);
  if (mapping == nullptr || mapping->may_hold_roots) return {};
  const Range live = mapping->range.Intersect(
      {bottom, thread.own_stack.Contains(bottom) ? thread.own_stack.end : bottom + kDeepestFiber});
  uintptr_t readable_end = AlignUp(bottom, os::PageBytes());
  while (readable_end < live.end && os::IsReadable(readable_end)) readable_end += os::PageBytes();
  return live.Intersect({0, readable_end});
}

void LibgcClient::PushOtherRoots(NamedPointers& pointers) {
  has_pushed_roots_.set(true);
  named_ = &pointers;
  if (GC_push_other_roots != nullptr) GC_push_other_roots();
  named_ = nullptr;
}

void LibgcClient::NamePointersIn(ManagedBlock block, NamedPointers& pointers) {
  named_ = &pointers;
  NamePointersByDescriptor(block.range(), block.span->shape->client_data, pointers);
  named_ = nullptr;
}

}  // namespace libgc

}  // namespace tidemark
