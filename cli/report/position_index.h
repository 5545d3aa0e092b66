#ifndef TIDEMARK_CLI_REPORT_POSITION_INDEX_H_
#define TIDEMARK_CLI_REPORT_POSITION_INDEX_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace tidemark::cli {

struct ByNumber {
  static uint64_t Hash(uint64_t number) { return number; }
  static bool Equal(uint64_t a, uint64_t b) { return a == b; }
};

// A hash table from keys to positions in some list. With a million keys, std::unordered_map spends
// seconds on allocating, following and freeing its nodes, so this one uses open addressing.
template <typename Key, typename By = ByNumber>
class PositionIndex {
 public:
  // Returns the key's position, which is `position` if the key is new.
  size_t FindOrAdd(const Key& key, size_t position) {
    if (2 * entries_.size() >= slots_.size()) Grow();
    const uint32_t hash = HashOf(key);
    Slot& slot = slots_[Probe(key, hash)];
    if (slot.entry == kFree) {
      slot = {hash, static_cast<uint32_t>(entries_.size())};
      entries_.emplace_back(key, position);
    }
    return entries_[slot.entry].second;
  }

  std::optional<size_t> Find(const Key& key) const {
    const uint32_t entry = slots_[Probe(key, HashOf(key))].entry;
    return entry == kFree ? std::nullopt : std::optional(entries_[entry].second);
  }

  size_t size() const { return entries_.size(); }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;

  struct Slot {
    uint32_t hash = 0;
    uint32_t entry = kFree;
  };

  static uint32_t HashOf(const Key& key) { return By::Hash(key) * 0x9e3779b97f4a7c15 >> 32; }

  // The slot that has the key, or else the free one where it belongs.
  size_t Probe(const Key& key, uint32_t hash) const {
    for (size_t at = FirstSlot(hash);; at = NextSlot(at)) {
      const Slot& slot = slots_[at];
      if (slot.entry == kFree) return at;
      if (slot.hash == hash && By::Equal(entries_[slot.entry].first, key)) return at;
    }
  }

  size_t FirstSlot(uint32_t hash) const { return hash * slots_.size() >> 32; }
  size_t NextSlot(size_t at) const { return (at + 1) & (slots_.size() - 1); }

  void Grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.entry == kFree) continue;
      size_t at = FirstSlot(slot.hash);
      while (slots_[at].entry != kFree) at = NextSlot(at);
      slots_[at] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);  // A power of two, and at most half full.
  std::vector<std::pair<Key, size_t>> entries_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_POSITION_INDEX_H_
