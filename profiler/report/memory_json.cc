#include "profiler/report/memory_json.h"

#include <algorithm>

#include "profiler/report/stack_json.h"

namespace tidemark {

void MemoryWriter::Write() {
  if (profile_.is_split_whole) json_.Object("memory", [&] { WriteSplit(); });
  if (profile_.scanned_at != 0) {
    WriteUsages("live", profile_.live);
    json_.Array("holders", [&] { WriteHolders(); });
    WriteUsages("pinning", profile_.census.pinning);
  }
  if (profile_.is_split_whole) WriteUsages("mappings", profile_.mappings);
  if (profile_.peak.at != 0) json_.Object("peak", [&] { WritePeak(); });
  if (!profile_.history.times().empty()) json_.Object("history", [&] { WriteHistory(); });
  json_.Array("growing", [&] { WriteGrowing(); });
}

void MemoryWriter::WriteSplit() {
  json_.Number("at_ms", std::max<int64_t>(0, profile_.split_at - started_at_) / kMillisecond);
  json_.Number("high_water_bytes", profile_.split.high_water_bytes);
  json_.Object("parts", [&] {
    for (size_t part = 0; part < MemorySplit::kPartCount; ++part)
      json_.Number(MemorySplit::kNames[part], profile_.split.parts[part]);
  });
}

void MemoryWriter::WriteHolders() {
  const Census& census = profile_.census;
  for (const Census::Holding* next = census.holdings.begin(); next != census.holdings.end();) {
    const Census::Holding* const first = next;
    while (next != census.holdings.end() && next->first == first->first &&
           next->last == first->last)
      ++next;
    if (first->first == 0) continue;
    json_.Object("", [&] {
      WriteRoots(census.roots[first->first - 1], census.roots[first->last - 1]);
      json_.Array("sites", [&] {
        std::for_each(first, next, [&](const Census::Holding& holding) {
          json_.Array("", [&] {
            WriteUsageFields(holding.site, holding.usage);
            holding.via == Survey::kFromRoot ? json_.Number("", -1) : NameSite("", holding.via);
            json_.Number("", holding.managed ? 1 : 0);
          });
        });
      });
    });
  }
}

void MemoryWriter::WritePeak() {
  const MemoryProfile::Peak& peak = profile_.peak;
  json_.Number("at_ms", std::max<int64_t>(0, peak.at - started_at_) / kMillisecond);
  json_.Number("blocks", peak.usage.blocks);
  json_.Number("bytes", peak.usage.bytes);
  json_.Number("resident_bytes", peak.usage.resident_bytes);
  WriteUsages("sites", peak.sites);
}

void MemoryWriter::WriteHistory() {
  const History& history = profile_.history;
  const auto write_values = [&](std::string_view key, const History::Values& values) {
    json_.Array(key, [&] {
      for (const uint64_t value : history.Of(values)) json_.Number("", value);
    });
  };
  json_.Array("at_ms", [&] {
    for (const int64_t time : history.times()) json_.Number("", time / kMillisecond);
  });
  json_.Object("parts", [&] {
    for (size_t part = 0; part < MemorySplit::kPartCount; ++part)
      write_values(MemorySplit::kNames[part], history.part(part));
  });
  json_.Array("sites", [&] {
    for (const History::OfSite& site : history.sites()) {
      json_.Object("", [&] {
        NameSite("site", site.id);
        write_values("bytes", site.bytes);
        WriteRoots(site.first_root, site.last_root);
      });
    }
  });
}

void MemoryWriter::WriteGrowing() {
  for (const History::OfSite& site : profile_.history.sites()) {
    const std::optional<Growth> growth = profile_.history.GrowthOf(site);
    if (!growth || site.id == kIgnoredSite || stacks_.sites().HidesPointers(site.id)) continue;
    json_.Object("", [&] {
      NameSite("site", site.id);
      json_.Number("blocks", site.tally.blocks);
      json_.Number("bytes", site.tally.bytes);
      json_.Number("bytes_per_second", growth->bytes_per_second);
      if (growth->stopped_at) json_.Number("stopped_ms", *growth->stopped_at / kMillisecond);
      WriteRoots(site.first_root, site.last_root);
      if (site.path_length == 0) return;
      json_.Array("path", [&] {
        for (size_t i = site.path_length; i > 0; --i) NameSite("", site.path[i - 1]);
      });
    });
  }
}

void MemoryWriter::WriteRoots(const Root& first, const Root& last) {
  if (first.kind == Root::kNone) return;
  WriteRoot("root", first, first.words.start);
  const uintptr_t last_word = last.words.end - (last.kind == Root::kGlobal ? kWordBytes : 0);
  if (first != last || last_word != first.words.start) WriteRoot("last_root", last, last_word);
}

void MemoryWriter::WriteRoot(std::string_view key, const Root& root, uintptr_t word) {
  constexpr std::array kKinds{"", "global", "mapping", "thread", "pinned", "garbage", "ignored"};
  const Frame variable = root.kind == Root::kGlobal ? stacks_.Resolve(word, &reader_) : Frame{};
  // A global's module may have been unloaded since.
  const Root::Kind kind = root.kind == Root::kGlobal && variable.module == Frame::kNoModule
                              ? Root::kMapping
                              : root.kind;
  json_.Object(key, [&] {
    json_.String("kind", kKinds[kind]);
    if (kind == Root::kGlobal) WriteFrame(json_, "at", variable);
    if (kind == Root::kThread) json_.Number("tid", root.id);
    if (kind == Root::kMapping)
      root.id != kUnknownSite ? NameSite("site", root.id) : json_.Address("address", word);
  });
}

void MemoryWriter::WriteUsageFields(SiteId site, const Usage& usage) {
  NameSite("", site);
  for (const uint64_t number : {usage.blocks, usage.bytes, usage.resident_bytes})
    json_.Number("", number);
}

template <typename Entries>
void MemoryWriter::WriteUsages(std::string_view key, const Entries& entries) {
  json_.Array(key, [&] {
    for (const auto& entry : entries) json_.Array("", [&] { WriteUsageFields(entry.id, entry); });
  });
}

void MemoryWriter::NameSite(std::string_view key, SiteId site) {
  named_[site] = true;
  json_.Number(key, site);
}

}  // namespace tidemark
