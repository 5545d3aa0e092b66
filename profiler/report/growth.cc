#include "profiler/report/growth.h"

#include <algorithm>
#include <cstddef>

namespace tidemark {

namespace {

constexpr uint64_t kLeastGain = 4096;
// Noise makes a few scans in a row rise all the time, so a stretch needs this many.
constexpr size_t kLeastStretch = 8;

// The scans at which the bytes rose above all earlier ones.
struct Records {
  Records(const Series& series, size_t from) : highest(series.bytes[from]) {
    for (size_t i = from + 1; i < series.bytes.size(); ++i) {
      if (series.bytes[i] <= highest + highest / 256) continue;
      if (count++ == 0) first = i;
      longest_gap =
          std::max(longest_gap, series.times[i] - series.times[count == 1 ? i - 1 : last]);
      largest_rise = std::max(largest_rise, series.bytes[i] - highest);
      highest = series.bytes[last = i];
    }
  }

  uint64_t highest;
  uint64_t largest_rise = 0;
  int64_t longest_gap = 0;
  size_t count = 0, first = 0, last = 0;
};

// The least-squares line through the scans from `from` up to `end`.
struct Line {
  Line(const Series& series, size_t from, size_t end) {
    const auto count = static_cast<double>(end - from);
    double mean_x = 0, mean_y = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = from; i < end; ++i) {
      mean_x += static_cast<double>(series.times[i]) / count;
      mean_y += static_cast<double>(series.bytes[i]) / count;
    }
    for (size_t i = from; i < end; ++i) {
      const double x = static_cast<double>(series.times[i]) - mean_x,
                   y = static_cast<double>(series.bytes[i]) - mean_y;
      xx += x * x;
      xy += x * y;
      yy += y * y;
    }
    if (xx == 0 || xy <= 0) return;
    bytes_per_second = static_cast<uint64_t>(xy / xx * 1e9);
    // Student's t of the slope is at least 2.5.
    const double explained = xy / xx * xy;
    stands_out = explained * (count - 2) >= 2.5 * 2.5 * (yy - explained);
  }

  uint64_t bytes_per_second = 0;
  bool stands_out = false;
};

bool NeverFalls(std::span<const uint64_t> bytes, uint64_t tolerance) {
  return std::ranges::adjacent_find(
             bytes, [&](uint64_t a, uint64_t b) { return a > b + tolerance; }) == bytes.end();
}

// Both the lowest and the highest value rise from each third to the next.
bool EnvelopeRises(std::span<const uint64_t> bytes, uint64_t gain) {
  if (bytes.size() < kLeastStretch) return false;
  const auto third = [&](size_t n) {
    const size_t first = n * bytes.size() / 3;
    return std::ranges::minmax(bytes.subspan(first, (n + 1) * bytes.size() / 3 - first));
  };
  const auto early = third(0), middle = third(1), late = third(2);
  return early.min < middle.min && middle.min < late.min && early.max < middle.max &&
         middle.max < late.max && late.min - early.min >= gain / 8;
}

// For a rise that has stopped: it happened as the program started, or it had been levelling off.
bool LooksLikeFilling(const Series& series, const Records& records, uint64_t gain) {
  const int64_t halfway = (series.times[records.first - 1] + series.times[records.last]) / 2;
  const size_t middle = std::ranges::upper_bound(series.times, halfway) - series.times.begin() - 1;
  return records.count < 3 || series.times[records.last] < series.times.back() / 10 ||
         records.highest - series.bytes[middle] < gain / 5;
}

std::optional<Growth> FindGrowthFrom(const Series& series, size_t from) {
  const Records records(series, from);
  if (records.count < 2) return std::nullopt;
  const size_t start = records.first - 1;
  const uint64_t base = series.bytes[from], gain = records.highest - base;
  if (gain < std::max(kLeastGain, records.highest / 64) || records.largest_rise > gain / 4 * 3 ||
      records.highest < std::ranges::max(series.bytes.first(from + 1)) + gain / 4)
    return std::nullopt;

  // A site that allocates and yet sets no record frees as much, as a full cache does. One that does
  // not allocate gets longer, since each doubling takes twice as long as the last.
  const int64_t quiet = series.times.back() - series.times[records.last];
  if (series.still_allocates && 2 * quiet > 3 * records.longest_gap) return std::nullopt;
  const bool stopped = 2 * quiet > 5 * records.longest_gap;
  if (series.bytes.back() < base + gain / (stopped ? 2 : 4) ||
      (stopped && LooksLikeFilling(series, records, gain)))
    return std::nullopt;

  // The line starts one usual gap before the first record, so that it fits steps too.
  const int64_t usual_gap = (series.times[records.last] - series.times[records.first]) /
                            static_cast<int64_t>(records.count - 1);
  const size_t earliest =
      std::ranges::lower_bound(series.times, series.times[records.first] - usual_gap) -
      series.times.begin();
  const size_t first = std::clamp(earliest, from, start),
               end = stopped ? records.last + 1 : series.bytes.size();
  const Line line(series, first, end);
  const std::span<const uint64_t> bytes = series.bytes.subspan(first, end - first);
  if (!NeverFalls(bytes, gain / 16) && !(line.stands_out && EnvelopeRises(bytes, gain)))
    return std::nullopt;
  return Growth{line.bytes_per_second,
                stopped ? std::optional(series.times[records.last]) : std::nullopt};
}

}  // namespace

// The first scan may have come in the middle of loading, which would dwarf a slow rise.
std::optional<Growth> FindGrowth(const Series& series) {
  const size_t count = series.bytes.size();
  std::optional<Growth> growth;
  for (size_t from = 0; !growth && from < 2 && from + 3 <= count; ++from)
    growth = FindGrowthFrom(series, from);
  for (size_t length = count * 2 / 3; !growth && length >= kLeastStretch; length = length * 2 / 3)
    growth = FindGrowthFrom(series, count - length);
  return growth;
}

}  // namespace tidemark
