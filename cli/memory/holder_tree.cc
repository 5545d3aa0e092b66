#include "cli/memory/holder_tree.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace tidemark::cli {
namespace {

using NodeKey =
    std::tuple<size_t, std::string, bool>;  // With the field, and whether it is managed.

// A node takes its site from its largest piece, and `via` from the largest that leads elsewhere.
std::vector<HeldNode> JoinPieces(const Holder& holder, const SiteKey& key) {
  std::vector<Holder::Piece> pieces = holder.pieces;
  std::stable_sort(pieces.begin(), pieces.end(), MoreBytes);
  std::vector<HeldNode> nodes;
  std::map<NodeKey, size_t> positions;
  for (const Holder::Piece& piece : pieces) {
    const auto [known, is_new] =
        positions.try_emplace({key(piece.site), piece.field, piece.managed}, nodes.size());
    if (is_new) {
      nodes.push_back({piece, std::nullopt});
      continue;
    }
    HeldNode& node = nodes[known->second];
    node.Add(piece);
    if (node.via && key(*node.via) == key(node.site)) node.via = piece.via;
  }
  return nodes;
}

void LinkNodes(std::vector<HeldNode>& nodes, const SiteKey& key) {
  std::map<std::pair<size_t, std::string>, size_t> positions;
  for (size_t i = 0; i < nodes.size(); ++i) {
    positions.try_emplace({key(nodes[i].site), nodes[i].field}, i);
  }
  for (HeldNode& node : nodes) {
    const auto found = node.via ? positions.find({key(*node.via), node.field}) : positions.end();
    if (found != positions.end()) node.parent = found->second;
  }
}

// Blocks were reached along a tree, but their sites may lead to each other.
void BreakRings(std::vector<HeldNode>& nodes) {
  std::vector<size_t> walks(nodes.size(), SIZE_MAX);  // The walk that first came to each node.
  for (size_t walk = 0; walk < nodes.size(); ++walk) {
    for (size_t at = walk; walks[at] == SIZE_MAX;) {
      walks[at] = walk;
      std::optional<size_t>& parent = nodes[at].parent;
      if (parent && walks[*parent] == walk) parent.reset();
      at = parent.value_or(at);
    }
  }
}

}  // namespace

std::vector<HeldNode> TreeOf(const Holder& holder, const SiteKey& key,
                             bool (*order)(const MemoryUsage&, const MemoryUsage&), size_t limit) {
  std::vector<HeldNode> nodes = JoinPieces(holder, key);
  std::stable_sort(nodes.begin(), nodes.end(), order);
  LinkNodes(nodes, key);
  BreakRings(nodes);
  limit = std::min(limit, nodes.size());
  for (size_t i = 0; i < limit; ++i) {
    std::optional<size_t>& parent = nodes[i].parent;
    while (parent && *parent >= limit) parent = nodes[*parent].parent;
  }
  nodes.resize(limit);
  return nodes;
}

}  // namespace tidemark::cli
