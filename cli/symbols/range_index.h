#ifndef TIDEMARK_CLI_SYMBOLS_RANGE_INDEX_H_
#define TIDEMARK_CLI_SYMBOLS_RANGE_INDEX_H_

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace tidemark::cli {

// Maps address ranges to values. Add every range, then call Sort(), then Find().
template <typename Value>
class RangeIndex {
 public:
  struct Range {
    uint64_t start, end;
    Value value;
    uint64_t furthest_end = 0;  // Of this range and all that are sorted before it.
  };

  void Add(uint64_t start, uint64_t end, Value value) {
    // Linkers move the debug information of discarded code to address zero.
    if (start != 0 && start < end) ranges_.push_back({start, end, std::move(value)});
  }

  void Sort() {
    std::stable_sort(ranges_.begin(), ranges_.end(),
                     [](const Range& a, const Range& b) { return a.start < b.start; });
    uint64_t end = 0;
    for (Range& range : ranges_) range.furthest_end = end = std::max(end, range.end);
  }

  // Null if no range covers `address`. Among ranges with the same start, the last added wins.
  Range* Find(uint64_t address) {
    const auto after = FirstAfter(address);
    return after != ranges_.begin() && address < after[-1].end ? &after[-1] : nullptr;
  }

  // The values of all ranges that cover `address`, starting with the one that Find() gives.
  std::vector<Value> FindAll(uint64_t address) {
    std::vector<Value> values;
    for (auto at = FirstAfter(address); at != ranges_.begin() && address < at[-1].furthest_end;) {
      if (address < (--at)->end) values.push_back(at->value);
    }
    return values;
  }

 private:
  auto FirstAfter(uint64_t address) {
    return std::partition_point(ranges_.begin(), ranges_.end(),
                                [&](const Range& r) { return r.start <= address; });
  }

  std::vector<Range> ranges_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_RANGE_INDEX_H_
