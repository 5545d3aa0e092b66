// Applies the same random operations to the collector and to a plain model of it.

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <set>
#include <vector>

#include "tests/api/fixture.h"

namespace tidemark {

namespace {

constexpr size_t kEdges = 3, kRoots = 8;
using Id = size_t;
constexpr Id kNone = 0;

struct Node {
  std::array<Node*, kEdges> edges;
  Id id;
};

std::array<Node* volatile, kRoots> real_roots;

class Model {
 public:
  explicit Model(uint64_t seed) : random_(seed) {
    const std::array<size_t, kEdges> offsets{0, 8, 16};
    layout_ = tidemark_layout_register("node", sizeof(Node), offsets.data(), kEdges);
    for (size_t root = 0; root < kRoots; ++root) real_roots[root] = nullptr;
  }

  [[gnu::noinline]] void Mutate() {
    const size_t dice = Below(100);
    const Id id = AnyReachable();
    if (dice < 35) return Store(id, Allocate());
    if (dice < 60) return Store(id, Below(3) == 0 ? kNone : AnyReachable());
    if (dice < 65) return SetRoot(Below(kRoots), Below(2) == 0 ? id : kNone);
    if (dice < 70) return GetOrDestroyReference();
    if (dice < 73) return RunFinalizers();
    if (id == kNone) return;
    if (dice < 85) return Refer(id);
    if (dice < 95) return AddFinalizer(id);
    Free(id);
  }

  void FollowCycle(bool young) {
    std::set<Id> live;
    for (const Id root : roots_) Trace(root, live);
    for (const Reference& reference : references_) {
      if (reference.kind == TIDEMARK_REF_SOFT) Trace(reference.target, live);
    }
    for (const auto& [id, block] : blocks_) {
      if (block.due || (young && block.age >= 2)) Trace(id, live);
    }
    ClearDead(TIDEMARK_REF_WEAK, live);
    for (auto& [id, block] : blocks_)
      block.due = block.due || (block.has_finalizer && !live.contains(id));
    for (const auto& [id, block] : blocks_) {
      if (block.due) Trace(id, live);
    }
    ClearDead(TIDEMARK_REF_PHANTOM, live);
    std::erase_if(blocks_, [&](const auto& entry) {
      EXPECT_EQ(entry.second.address.allocated(), live.contains(entry.first))
          << "block " << entry.first;
      return !live.contains(entry.first);
    });
    for (auto& [id, block] : blocks_) ++block.age;
    for (const Reference& reference : references_) {
      EXPECT_EQ(tidemark_ref_cleared(reference.handle) == 1, reference.target == kNone);
    }
  }

  size_t Below(size_t bound) { return random_() % bound; }
  size_t finalized() const { return finalized_; }

 private:
  struct Block {
    Hidden address;
    std::array<Id, kEdges> edges{};
    int age = 0;
    bool has_finalizer = false;
    bool due = false;
  };
  struct Reference {
    tidemark_ref* handle;
    tidemark_ref_kind kind;
    Id target;
  };

  Node* Real(Id id) const { return id == kNone ? nullptr : blocks_.at(id).address.get<Node>(); }

  void Trace(Id id, std::set<Id>& live) const {
    if (id == kNone || !live.insert(id).second) return;
    for (const Id edge : blocks_.at(id).edges) Trace(edge, live);
  }

  void ClearDead(tidemark_ref_kind kind, const std::set<Id>& live) {
    for (Reference& reference : references_) {
      if (reference.kind == kind && !live.contains(reference.target)) reference.target = kNone;
    }
  }

  Id AnyReachable() {
    Id id = roots_[Below(kRoots)];
    for (size_t steps = Below(8); id != kNone && steps > 0; --steps) {
      const Id next = blocks_.at(id).edges[Below(kEdges)];
      id = next != kNone ? next : id;
    }
    return id;
  }

  // Arrays of nodes, so that blocks are scanned in each way.
  Id Allocate() {
    const size_t count = std::array<size_t, 8>{1, 1, 1, 1, 1, 2, 40, 300}[Below(8)];
    auto* node = static_cast<Node*>(tidemark_alloc_typed(region_, layout_, count));
    node->id = ++last_id_;
    blocks_[last_id_].address = Hidden(node);
    return last_id_;
  }

  void SetRoot(size_t root, Id id) {
    roots_[root] = id;
    real_roots[root] = Real(id);
  }

  void Store(Id holder, Id target) {
    if (holder == kNone) return SetRoot(Below(kRoots), target);
    const size_t edge = Below(kEdges);
    blocks_.at(holder).edges[edge] = target;
    Real(holder)->edges[edge] = Real(target);
  }

  void Refer(Id id) {
    const tidemark_ref_kind kind = Below(10) == 0  ? TIDEMARK_REF_SOFT
                                   : Below(2) == 0 ? TIDEMARK_REF_WEAK
                                                   : TIDEMARK_REF_PHANTOM;
    references_.push_back({tidemark_ref_create(Real(id), kind), kind, id});
  }

  void GetOrDestroyReference() {
    if (references_.empty()) return;
    Reference& reference = references_[Below(references_.size())];
    const Id expected = reference.kind == TIDEMARK_REF_PHANTOM ? kNone : reference.target;
    EXPECT_TRUE(tidemark_ref_get(reference.handle) == Real(expected));
    if (expected != kNone && Below(2) == 0) return Store(AnyReachable(), expected);
    tidemark_ref_destroy(reference.handle);
    reference = references_.back();
    references_.pop_back();
  }

  void AddFinalizer(Id id) {
    blocks_.at(id).has_finalizer = true;
    blocks_.at(id).due = false;
    tidemark_finalizer_register(
        Real(id),
        [](void* node, void* model) {
          static_cast<Model*>(model)->Finalize(*static_cast<Node*>(node));
        },
        this);
  }

  void Finalize(const Node& node) {
    Block& block = blocks_.at(node.id);
    EXPECT_TRUE(block.due);
    for (size_t edge = 0; edge < kEdges; ++edge)
      EXPECT_TRUE(node.edges[edge] == Real(block.edges[edge]));
    block.has_finalizer = block.due = false;
    ++finalized_;
    if (Below(4) == 0) Store(AnyReachable(), node.id);
  }

  void RunFinalizers() {
    const auto due = std::count_if(blocks_.begin(), blocks_.end(),
                                   [](const auto& entry) { return entry.second.due; });
    EXPECT_EQ(tidemark_finalizers_run(region_), due);
  }

  void Free(Id id) {
    for (size_t root = 0; root < kRoots; ++root) {
      if (roots_[root] == id) SetRoot(root, kNone);
    }
    for (auto& [holder, block] : blocks_) {
      for (size_t edge = 0; edge < kEdges; ++edge) {
        if (block.edges[edge] == id) Real(holder)->edges[edge] = Real(block.edges[edge] = kNone);
      }
    }
    for (Reference& reference : references_)
      reference.target = reference.target == id ? kNone : reference.target;
    std::free(Real(id));
    blocks_.erase(id);
  }

  std::mt19937_64 random_;
  tidemark_region* region_ =
      tidemark_region_register("model", 0, TIDEMARK_REGION_MANUAL_FINALIZERS);
  const tidemark_layout* layout_ = nullptr;
  std::map<Id, Block> blocks_;
  std::array<Id, kRoots> roots_{};
  std::vector<Reference> references_;
  Id last_id_ = kNone;
  size_t finalized_ = 0;
};

TEST(ModelTest, TheCollectorAgreesWithThePlainModel) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    SCOPED_TRACE(seed);
    Model model(seed);
    for (int cycle = 0; cycle < 100 && !HasFailure(); ++cycle) {
      for (size_t steps = model.Below(120); steps > 0; --steps) model.Mutate();
      const uint64_t young_before = Stats().young_cycles;
      Collect(model.Below(4) == 0 ? tidemark_collect : tidemark_collect_young);
      model.FollowCycle(/*young=*/Stats().young_cycles != young_before);
    }
    EXPECT_GT(model.finalized(), 0);
  }
  EXPECT_EQ(Stats().young_cycles != 0, LastMarking() == "tracked");
}

}  // namespace

}  // namespace tidemark
