#ifndef TIDEMARK_CLI_MEMORY_HOLDER_INDEX_H_
#define TIDEMARK_CLI_MEMORY_HOLDER_INDEX_H_

#include <vector>

#include "cli/memory/memory_profile.h"

namespace tidemark::cli {

struct HolderShare : MemoryUsage {
  HolderName name;  // With its field.
};

// Finds who holds a site's malloc blocks, judging by all of them.
class HolderIndex {
 public:
  HolderIndex(const MemoryProfile& profile, const SiteKey& key);

  std::vector<HolderShare> SharesOf(size_t key) const;  // Most bytes first.

 private:
  struct Entry {
    size_t key;
    const Holder* holder;
    const Holder::Piece* piece;
  };

  std::vector<Entry> entries_;  // By key, holder and field.
};

// The holder's fields that have a name, most bytes first.
std::vector<HolderShare> FieldsOf(const Holder& holder);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_MEMORY_HOLDER_INDEX_H_
