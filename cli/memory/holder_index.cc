#include "cli/memory/holder_index.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace tidemark::cli {

HolderIndex::HolderIndex(const MemoryProfile& profile, const SiteKey& key) {
  for (const Holder& holder : profile.holders) {
    for (const Holder::Piece& piece : holder.pieces) {
      if (!piece.managed) entries_.push_back({key(piece.site), &holder, &piece});
    }
  }
  std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.key, a.holder, a.piece->field) < std::tie(b.key, b.holder, b.piece->field);
  });
}

std::vector<HolderShare> HolderIndex::SharesOf(size_t key) const {
  std::vector<HolderShare> shares;
  auto entry = std::partition_point(entries_.begin(), entries_.end(),
                                    [&](const Entry& each) { return each.key < key; });
  for (; entry != entries_.end() && entry->key == key; ++entry) {
    if (shares.empty() || entry[-1].holder != entry->holder ||
        entry[-1].piece->field != entry->piece->field) {
      shares.emplace_back().name = entry->holder->name;
      shares.back().name.field = entry->piece->field;
    }
    shares.back().Add(*entry->piece);
  }
  std::stable_sort(shares.begin(), shares.end(), MoreBytes);
  return shares;
}

std::vector<HolderShare> FieldsOf(const Holder& holder) {
  std::map<std::string, MemoryUsage> usages;
  for (const Holder::Piece& piece : holder.pieces) {
    if (!piece.field.empty()) usages[piece.field].Add(piece);
  }
  std::vector<HolderShare> fields;
  for (const auto& [field, usage] : usages) {
    fields.push_back({usage, holder.name});
    fields.back().name.field = field;
  }
  std::stable_sort(fields.begin(), fields.end(), MoreBytes);
  return fields;
}

}  // namespace tidemark::cli
