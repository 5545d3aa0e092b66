#ifndef TIDEMARK_PROFILER_STACKS_SITE_MAP_H_
#define TIDEMARK_PROFILER_STACKS_SITE_MAP_H_

#include "base/vector.h"
#include "profiler/stacks/sites.h"

namespace tidemark {

// A value for some of the sites. Most sites have no block at any one time, and cost 4 bytes here.
template <typename T>
class SiteMap {
 public:
  struct Entry : T {
    SiteId id;
  };

  explicit SiteMap(MetadataArena& metadata) : positions_(metadata), entries_(metadata) {}

  Entry* Find(SiteId id) const {
    return id < positions_.size() && positions_[id] != 0 ? &entries_[positions_[id] - 1] : nullptr;
  }

  // Adds the entry if need be. If memory is exhausted, changes to it are lost.
  Entry& operator[](SiteId id) {
    if (Entry* found = Find(id)) [[likely]]
      return *found;
    if ((id >= positions_.size() && !positions_.Resize(id + 1)) || !entries_.PushBack({{}, id}))
      return overflow_;
    positions_[id] = static_cast<uint32_t>(entries_.size());
    return entries_.back();
  }

  void Clear() {
    positions_.Clear();
    entries_.Clear();
  }
  void Swap(SiteMap& other) {
    positions_.Swap(other.positions_);
    entries_.Swap(other.entries_);
  }

  bool lost_elements() const { return positions_.lost_elements() || entries_.lost_elements(); }
  // In the order in which they were added.
  Vector<Entry>& entries() { return entries_; }
  Entry* begin() const { return entries_.begin(); }
  Entry* end() const { return entries_.end(); }

 private:
  Vector<uint32_t> positions_;  // By id: one more than the position in `entries_`, or zero.
  Vector<Entry> entries_;
  Entry overflow_{};
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_SITE_MAP_H_
