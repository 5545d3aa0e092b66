#include "cli/report/site_reader.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <span>

#include "cli/report/report_values.h"

namespace tidemark::cli {
namespace {

constexpr size_t kMaxSiteRows = 1 << 22;
constexpr size_t kMaxStackFrames = 1024;
constexpr size_t kFormatOneFrames = 16;

// The positions in a site's row, and the bits of its flags.
enum SiteColumn {
  kIdColumn = 0,
  kPiecesColumn = 1,
  kAllocatorColumn = 2,
  kFlagsColumn = 3,
  kLeakedColumns = 4,
  kReclaimedColumns = 6,
  kInheritedColumns = 8,
  kFirstSeenColumn = 10,
  kLastSeenColumn = 11,
  kFirstBytesColumn = 12,
  kTimesGrownColumn = 13,
};
constexpr uint64_t kCutBit = 1;
constexpr uint64_t kHidesPointersBit = 2;

Module ReadModule(const JsonValue& value) {
  const JsonValue build_id = value.Optional("build_id");
  if (!IsHexadecimal(build_id.String())) build_id.Reject("expected pairs of hexadecimal digits");
  return {ReadBytes(value["path"]), absl::AsciiStrToLower(build_id.String()),
          value.Optional("size").Unsigned(), value.Optional("mtime").Signed()};
}

uint32_t ReadIndex(const JsonValue& value, size_t size, const char* problem) {
  if (value.Unsigned() >= size) value.Reject(problem);
  return static_cast<uint32_t>(value.Unsigned());
}

}  // namespace

void SiteReader::Read(const JsonValue& root, Parts parts) {
  report_.modules = ReadList(root.Optional("modules"), ReadModule);
  report_.frames =
      ReadList(root.Optional("frames"), [&](const JsonValue& frame) { return ReadAddress(frame); });
  ReadPieces(root.Optional("pieces"));
  max_frames_ = root.Optional("max_frames").Unsigned();
  if (max_frames_ == 0 || max_frames_ > kMaxStackFrames) max_frames_ = kMaxStackFrames;

  const auto read_site = [&](const JsonValue& site) {
    return site.IsList() ? ReadRow(site, parts) : ReadFormatOneSite(site, parts);
  };
  report_.sites = ReadList(root.Optional("sites"), read_site, kMaxSiteRows);
}

void SiteReader::ReadPieces(const JsonValue& pieces) {
  for (size_t i = 0; i < pieces.Size(); ++i) {
    const JsonValue piece = pieces.At(i);
    for (size_t depth = 0, size = piece.Size(); depth < size; ++depth) {
      piece_frames_.push_back(ReadIndex(piece.At(depth), report_.frames.size(), "no such frame"));
    }
    piece_bounds_.push_back(piece_frames_.size());
  }
}

Address SiteReader::ReadAddress(const JsonValue& value) const {
  const int64_t module = value.At(0).Signed();
  if (module < -1 || module >= std::ssize(report_.modules)) value.Reject("no such module");
  return {module < 0 ? std::nullopt : std::optional<size_t>(module), ReadHexadecimal(value.At(1))};
}

size_t SiteReader::ReadSiteId(const JsonValue& value) const {
  const std::optional<size_t> position = position_of_id_.Find(value.Unsigned());
  if (!position) value.Reject("no such site");
  return *position;
}

uint64_t SiteReader::ReadNewId(const JsonValue& value) {
  const size_t next = position_of_id_.size();
  if (position_of_id_.FindOrAdd(value.Unsigned(), next) != next) {
    value.Reject("another site has this id");
  }
  return value.Unsigned();
}

void SiteReader::JoinPieces(const JsonValue& list, Report::Site& site) const {
  const auto piece_at = [&](size_t i) {
    const size_t piece = ReadIndex(list.At(i), piece_bounds_.size() - 1, "no such piece");
    return std::span(piece_frames_).first(piece_bounds_[piece + 1]).subspan(piece_bounds_[piece]);
  };
  size_t frames = 0;
  for (size_t i = 0; i < list.Size(); ++i) frames += piece_at(i).size();
  site.cut |= frames > max_frames_;
  site.stack.reserve(std::min(frames, max_frames_));
  for (size_t i = 0; i < list.Size(); ++i) {
    const std::span<const uint32_t> piece = piece_at(i);
    const size_t taken = std::min(piece.size(), max_frames_ - site.stack.size());
    site.stack.insert(site.stack.end(), piece.data(), piece.data() + taken);
  }
}

Report::Site SiteReader::ReadRow(const JsonValue& row, Parts parts) {
  const auto number = [&](size_t column) { return row.At(column).Unsigned(); };
  const auto tally = [&](size_t column) { return Tally{number(column), number(column + 1)}; };
  Report::Site site;
  site.id = ReadNewId(row.At(kIdColumn));
  // A later release may know more functions.
  if (number(kAllocatorColumn) <= static_cast<uint64_t>(Allocator::kThread)) {
    site.allocator = static_cast<Allocator>(number(kAllocatorColumn));
  }
  site.cut = (number(kFlagsColumn) & kCutBit) != 0;
  site.hides_pointers = (number(kFlagsColumn) & kHidesPointersBit) != 0;
  JoinPieces(row.At(kPiecesColumn), site);
  if (parts == kStacksOnly) return site;
  site.leaked = tally(kLeakedColumns);
  site.reclaimed = tally(kReclaimedColumns);
  site.inherited = tally(kInheritedColumns);
  site.first_seen_ms = number(kFirstSeenColumn);
  site.last_seen_ms = number(kLastSeenColumn);
  site.first_seen_bytes = number(kFirstBytesColumn);
  site.times_grown = number(kTimesGrownColumn);
  return site;
}

Report::Site SiteReader::ReadFormatOneSite(const JsonValue& value, Parts parts) {
  const auto read_frame = [&](const JsonValue& frame) {
    const Address address = ReadAddress(frame);
    const auto [known, is_new] =
        frame_positions_.try_emplace({address.module, address.value}, report_.frames.size());
    if (is_new) report_.frames.push_back(address);
    return known->second;
  };
  Report::Site site;
  site.id = ReadNewId(value["id"]);
  site.stack = ReadList(value["frames"], read_frame, kMaxStackFrames);
  site.cut = site.stack.size() == kFormatOneFrames;  // The format does not say, so assume it.
  if (parts == kStacksOnly) return site;
  site.leaked = ReadTally(value["leaked"]);
  site.reclaimed = ReadTally(value["reclaimed"]);
  site.first_seen_ms = value["first_seen_ms"].Unsigned();
  site.last_seen_ms = value["last_seen_ms"].Unsigned();
  site.first_seen_bytes = value["first_seen_bytes"].Unsigned();
  site.hides_pointers = value["hides_pointers"].Boolean();
  return site;
}

}  // namespace tidemark::cli
