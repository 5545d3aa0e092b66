#ifndef TIDEMARK_CLI_MEMORY_HOLDER_TREE_H_
#define TIDEMARK_CLI_MEMORY_HOLDER_TREE_H_

#include <optional>
#include <vector>

#include "cli/memory/holder_index.h"

namespace tidemark::cli {

struct HeldNode : Holder::Piece {
  std::optional<size_t> parent;  // The position of the node through which it was reached.
};

// A holder's sites as a forest, with a node for each key and field. It has the `limit` first nodes
// in `order`; one whose parent is left out hangs from its nearest ancestor that is not.
std::vector<HeldNode> TreeOf(const Holder& holder, const SiteKey& key,
                             bool (*order)(const MemoryUsage&, const MemoryUsage&), size_t limit);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_MEMORY_HOLDER_TREE_H_
