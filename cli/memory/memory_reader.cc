#include "cli/memory/memory_reader.h"

#include <algorithm>
#include <functional>

#include "cli/report/report_values.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

constexpr const char* kMemoryKeys[] = {"memory",   "live",    "holders", "peak",
                                       "mappings", "pinning", "history"};
constexpr size_t kMaxHistoryScans = 1024;
constexpr size_t kMaxParts = 32;

Root ReadRoot(const JsonValue& value, const SiteReader& sites) {
  Root root;
  root.kind = ReadText(value["kind"]);
  if (root.kind == "global") root.at = sites.ReadAddress(value["at"]);
  if (root.kind == "thread") root.tid = value["tid"].Unsigned();
  if (root.kind != "mapping") return root;
  if (value.Has("site")) {
    root.site = sites.ReadSiteId(value["site"]);
  } else {
    root.at.value = ReadHexadecimal(value["address"]);
  }
  return root;
}

template <typename Read>
auto ReadParts(const JsonValue& object, Read read) {
  std::map<std::string, decltype(read(object))> parts;
  object.ForEachKey([&](const std::string& name, const JsonValue& value) {
    parts[Printable(name)] = read(value);
    if (parts.size() > kMaxParts) object.Reject("beyond the limit of " + Count(kMaxParts, "part"));
  });
  return parts;
}

class MemoryReader {
 public:
  explicit MemoryReader(const SiteReader& sites) : sites_(sites) {}

  MemoryReport Read(const JsonValue& file) && {
    const JsonValue split = file.Optional("memory");
    memory_.at_ms = split.Optional("at_ms").Unsigned();
    memory_.high_water_bytes = split.Optional("high_water_bytes").Unsigned();
    memory_.parts = ReadParts(split.Optional("parts"), std::mem_fn(&JsonValue::Unsigned));
    memory_.live = ReadUsages(file.Optional("live"));
    memory_.mappings = ReadUsages(file.Optional("mappings"));
    memory_.pinning = ReadUsages(file.Optional("pinning"));
    memory_.holdings =
        ReadList(file.Optional("holders"), std::bind_front(&MemoryReader::ReadHolding, this));
    ReadPeak(file.Optional("peak"));
    ReadHistory(file.Optional("history"));
    return std::move(memory_);
  }

 private:
  SiteUsage ReadUsage(const JsonValue& row) const {
    return {{{row.At(1).Unsigned(), row.At(2).Unsigned()}, row.At(3).Unsigned()},
            sites_.ReadSiteId(row.At(0))};
  }

  std::vector<SiteUsage> ReadUsages(const JsonValue& list) const {
    return ReadList(list, std::bind_front(&MemoryReader::ReadUsage, this));
  }

  HeldSite ReadHeldSite(const JsonValue& row) const {
    HeldSite held = {ReadUsage(row), std::nullopt, row.At(5).Unsigned() != 0};
    if (row.At(4).Signed() != -1) held.via = sites_.ReadSiteId(row.At(4));
    return held;
  }

  MemoryReport::Holding ReadHolding(const JsonValue& value) const {
    const std::optional<Roots> roots = ReadRoots(value, sites_);
    if (!roots) value.Reject("the key 'root' is missing");
    return {*roots,
            ReadList(value.Optional("sites"), std::bind_front(&MemoryReader::ReadHeldSite, this))};
  }

  void ReadPeak(const JsonValue& value) {
    memory_.peak.tally = {value.Optional("blocks").Unsigned(), value.Optional("bytes").Unsigned()};
    memory_.peak.resident_bytes = value.Optional("resident_bytes").Unsigned();
    memory_.peak.at_ms = value.Optional("at_ms").Unsigned();
    memory_.peak.sites = ReadUsages(value.Optional("sites"));
  }

  std::vector<uint64_t> ReadSeries(const JsonValue& list) const {
    if (list.Size() != memory_.history_ms.size()) list.Reject("expected as many entries as at_ms");
    return ReadList(list, std::mem_fn(&JsonValue::Unsigned));
  }

  void ReadHistory(const JsonValue& value) {
    const JsonValue times = value.Optional("at_ms");
    memory_.history_ms = ReadList(times, std::mem_fn(&JsonValue::Unsigned), kMaxHistoryScans);
    memory_.part_histories =
        ReadParts(value.Optional("parts"), std::bind_front(&MemoryReader::ReadSeries, this));
    memory_.site_histories = ReadList(value.Optional("sites"), [&](const JsonValue& entry) {
      return MemoryReport::SiteHistory{sites_.ReadSiteId(entry["site"]), ReadSeries(entry["bytes"]),
                                       ReadRoots(entry, sites_)};
    });
  }

  const SiteReader& sites_;
  MemoryReport memory_;
};

}  // namespace

std::optional<MemoryReport> ReadMemory(const JsonValue& file, const SiteReader& sites) {
  const auto is_absent = [&](const char* key) { return file.Optional(key).IsAbsent(); };
  if (std::all_of(std::begin(kMemoryKeys), std::end(kMemoryKeys), is_absent)) return std::nullopt;
  return MemoryReader(sites).Read(file);
}

std::optional<Roots> ReadRoots(const JsonValue& entry, const SiteReader& sites) {
  const JsonValue first = entry.Optional("root"), last = entry.Optional("last_root");
  if (first.IsAbsent()) return std::nullopt;
  return Roots{ReadRoot(first, sites), ReadRoot(last.IsAbsent() ? first : last, sites)};
}

}  // namespace tidemark::cli
