// usage: model SEED THREADS
//
// Changes a graph of blocks at random through libgc's interface, beside a model of it in malloc's
// memory. It fails if a block that the model can reach is finalized, has a link to it cleared, or
// loses its contents. What it prints must be the same with either library. The other threads only
// make garbage, so that collections also come at any point of an operation.
#define GC_THREADS
#include <gc/gc.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>

#include <array>
#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <utility>
#include <vector>

namespace {

constexpr size_t kEdges = 3, kRoots = 256, kLinks = 1024, kSteps = 150'000;
constexpr uintptr_t kDisguise = 0x5a5a'0000'0000'0000 | uintptr_t{0x3c} << 40;

enum Kind { kPlain, kLarge, kListed, kTyped, kMarkedByProcedure, kKindCount };
enum Order { kNoFinalizer, kAny, kTopological, kIgnoreSelf };

struct Block {
  uintptr_t id;  // A list of free blocks is linked through this word.
  uintptr_t check;
  std::array<uintptr_t, kEdges> edges;
};

struct Node {
  Kind kind;
  Order order = kNoFinalizer;
  std::array<uint32_t, kEdges> edges{};  // Ids, or zero.
};

struct Link {
  uintptr_t hidden;
  uint32_t id;
  bool is_long;
};

// The first half is disguised, and only the hook shows it to the collector.
std::array<uintptr_t, kRoots> roots;
std::array<uint32_t, kRoots> root_ids;
std::array<Link, kLinks> links;
std::vector<Node> nodes(1);
std::mt19937_64 random_numbers;
GC_push_other_roots_proc push_other_roots;
GC_descr descriptor;
int procedure_kind;
void* free_blocks;
size_t finalized, cleared;

size_t Below(size_t bound) { return random_numbers() % bound; }

void Require(bool condition, const char* failure) {
  if (condition) return;
  std::fprintf(stderr, "%s, in collection %lu\n", failure, GC_get_gc_no());
  std::abort();
}

uintptr_t Encode(const Block* block, bool disguised) {
  return reinterpret_cast<uintptr_t>(block) ^ (disguised && block != nullptr ? kDisguise : 0);
}
Block* Decode(uintptr_t word, bool disguised) {
  return reinterpret_cast<Block*>(Encode(reinterpret_cast<Block*>(word), disguised));
}

Block* Checked(Block* block, uint32_t id) {
  Require(id == 0 ? block == nullptr : block->id == id && block->check == id * 31UL,
          "a block has lost its contents");
  return block;
}
Block* Root(size_t index) {
  return Checked(Decode(roots[index], index < kRoots / 2), root_ids[index]);
}
Block* Edge(const Block& block, size_t index) {
  const Node& node = nodes[block.id];
  return Checked(Decode(block.edges[index], node.kind == kMarkedByProcedure), node.edges[index]);
}

GC_ms_entry* MarkBlock(GC_word* words, GC_ms_entry* stack, GC_ms_entry* limit, GC_word) {
  for (const uintptr_t edge : reinterpret_cast<Block*>(words)->edges)
    stack = GC_MARK_AND_PUSH(Decode(edge, true), stack, limit, nullptr);
  return stack;
}

void PushRoots() {
  for (size_t index = 0; index < kRoots / 2; ++index) {
    Block* revealed = Decode(roots[index], true);
    GC_push_all_eager(&revealed, &revealed + 1);
  }
  push_other_roots();
}

// With `through_finalizers`, also from the contents of the blocks whose finalizers come first.
std::vector<bool> Reachable(bool through_finalizers) {
  std::vector<bool> reached(nodes.size());
  std::vector<uint32_t> pending(root_ids.begin(), root_ids.end());
  for (uint32_t id = 0; through_finalizers && id < nodes.size(); ++id) {
    for (const uint32_t edge : nodes[id].edges) {
      if (nodes[id].order == kTopological || (nodes[id].order == kIgnoreSelf && edge != id))
        pending.push_back(edge);
    }
  }
  while (!pending.empty()) {
    const uint32_t id = pending.back();
    pending.pop_back();
    if (!reached[id]) pending.insert(pending.end(), nodes[id].edges.begin(), nodes[id].edges.end());
    reached[id] = true;
  }
  return reached;
}

uint64_t Checksum(const Block* block, int depth) {
  uint64_t sum = block != nullptr ? block->id : 0;
  for (size_t edge = 0; block != nullptr && depth > 0 && edge < kEdges; ++edge)
    sum = sum * 7 + Checksum(Edge(*block, edge), depth - 1);
  return sum;
}

std::vector<bool> kept_from_finalizing;

void Finalize(void* block, void* id) {
  Require(!kept_from_finalizing[reinterpret_cast<uintptr_t>(id)], "a finalizer has run too early");
  Checksum(Checked(static_cast<Block*>(block), reinterpret_cast<uintptr_t>(id)), 3);
  nodes[reinterpret_cast<uintptr_t>(id)].order = kNoFinalizer;
  ++finalized;
}

Block* Allocate(Kind kind) {
  if (kind == kListed && free_blocks == nullptr) free_blocks = GC_malloc_many(sizeof(Block));
  void* block = kind == kListed  ? std::exchange(free_blocks, GC_NEXT(free_blocks))
                : kind == kTyped ? GC_malloc_explicitly_typed(sizeof(Block), descriptor)
                : kind == kMarkedByProcedure
                    ? GC_generic_malloc(sizeof(Block), procedure_kind)
                    : GC_malloc(sizeof(Block) + Below(kind == kLarge ? 20'000 : 100));
  nodes.push_back({kind});
  return new (block) Block{nodes.size() - 1, (nodes.size() - 1) * 31, {}};
}

Block* Walk() {
  Block* block = Root(Below(kRoots));
  for (size_t steps = Below(4); block != nullptr && steps > 0; --steps) {
    if (Block* next = Edge(*block, Below(kEdges))) block = next;
  }
  return block;
}

void Connect(Block& from, Block* to) {
  const size_t edge = Below(kEdges);
  from.edges[edge] = Encode(to, nodes[from.id].kind == kMarkedByProcedure);
  nodes[from.id].edges[edge] = to != nullptr ? to->id : 0;
}

void AddBlock() {
  Block* block = Allocate(static_cast<Kind>(Below(kKindCount)));
  if (Below(2) == 0) Connect(*block, Below(8) == 0 ? block : Walk());
  if (Below(8) == 0) {
    // libgc does not call the mark procedure of a block that ignores itself.
    const Order order = nodes.back().order =
        static_cast<Order>(1 + Below(nodes.back().kind == kMarkedByProcedure ? 2 : 3));
    const auto add = order == kAny          ? GC_register_finalizer_no_order
                     : order == kIgnoreSelf ? GC_register_finalizer_ignore_self
                                            : GC_register_finalizer;
    add(block, Finalize, reinterpret_cast<void*>(block->id), nullptr, nullptr);
  }
  if (Block* holder = Walk(); holder != nullptr && Below(2) == 0) {
    Connect(*holder, block);
  } else {
    const size_t index = Below(kRoots);
    roots[index] = Encode(block, index < kRoots / 2);
    root_ids[index] = block->id;
  }
  GC_reachable_here(block);
}

void ReplaceLink(Link& link, Block* target) {
  void** slot = reinterpret_cast<void**>(&link.hidden);
  (link.is_long ? GC_unregister_long_link : GC_unregister_disappearing_link)(slot);
  cleared += link.id != 0 && link.hidden == 0 ? 1 : 0;
  link = {GC_HIDE_POINTER(target), static_cast<uint32_t>(target->id), Below(8) == 0};
  Require((link.is_long ? GC_register_long_link : GC_general_register_disappearing_link)(
              slot, target) == GC_SUCCESS,
          "a link was refused");
}

void MakeGarbage() {
  for (int count = 0; count < 8; ++count)
    static_cast<Block*>(GC_malloc(size_t{48} << count))->check = 1;
}

// What a link still leads to must stay whole, although nothing else may have reached it for long.
void FollowLink(Link& link, bool is_alone) {
  const auto reveal = [](void* data) {
    const uintptr_t hidden = *static_cast<volatile uintptr_t*>(data);
    return hidden != 0 ? GC_REVEAL_POINTER(hidden) : nullptr;
  };
  auto* block = static_cast<Block*>(is_alone ? reveal(&link.hidden)
                                             : GC_call_with_alloc_lock(reveal, &link.hidden));
  MakeGarbage();
  if (block != nullptr) Checksum(Checked(block, link.id), 3);
}

uint64_t CheckAll() {
  const std::vector<bool> reached = Reachable(/*through_finalizers=*/false);
  for (const Link& link : links)
    Require(link.id == 0 || link.hidden != 0 || !reached[link.id], "a link was cleared too early");
  uint64_t sum = 0;
  for (size_t index = 0; index < kRoots; ++index) sum += Checksum(Root(index), 5);
  return sum;
}

void Step(bool is_alone) {
  AddBlock();
  if (Block* from = Walk(); from != nullptr && Below(8) == 0)
    Connect(*from, Below(2) == 0 ? Walk() : nullptr);
  if (Block* target = Walk(); target != nullptr && Below(8) == 0)
    ReplaceLink(links[Below(kLinks)], target);
  FollowLink(links[Below(kLinks)], is_alone);
  if (Below(20'000) == 0) GC_gcollect();
  if (GC_should_invoke_finalizers() == 0) return;
  kept_from_finalizing = Reachable(/*through_finalizers=*/true);
  // Another thread's collection could otherwise add to the queue, by a later state of the model.
  GC_disable();
  GC_invoke_finalizers();
  GC_enable();
}

void SetUp() {
  GC_set_finalize_on_demand(1);
  GC_INIT();
  GC_set_warn_proc(GC_ignore_warn_proc);  // Of cycles among finalizers.
  const GC_word bitmap = ((GC_word{1} << kEdges) - 1) << GC_WORD_OFFSET(Block, edges);
  descriptor = GC_make_descriptor(&bitmap, GC_WORD_LEN(Block));
  procedure_kind = static_cast<int>(
      GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(MarkBlock), 0), 0, 1));
  push_other_roots = GC_get_push_other_roots();
  GC_set_push_other_roots(PushRoots);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  random_numbers.seed(std::strtoul(arguments[1], nullptr, 10));
  SetUp();
  static std::atomic<bool> finished;
  std::vector<pthread_t> others(std::strtoul(arguments[2], nullptr, 10) - 1);
  const auto churn = [](void*) -> void* {
    for (; !finished; sched_yield()) MakeGarbage();
    return nullptr;
  };
  for (pthread_t& thread : others) pthread_create(&thread, nullptr, churn, nullptr);
  for (size_t step = 1; step <= kSteps; ++step) {
    Step(others.empty());
    if (step % 3000 == 0) std::printf("%" PRIu64 "\n", CheckAll());
  }
  finished = true;
  for (const pthread_t thread : others) pthread_join(thread, nullptr);
  Require(finalized > kSteps / 50 && cleared > kSteps / 50 && GC_get_gc_no() >= 20,
          "too little was collected");
}
