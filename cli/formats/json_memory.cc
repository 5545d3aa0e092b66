#include "cli/formats/json_memory.h"

#include <functional>

#include "cli/memory/holder_index.h"
#include "cli/memory/holder_tree.h"

namespace tidemark::cli {

void MemoryJson::UsageFields(const MemoryUsage& usage, std::string_view count_key) {
  json_.Number(count_key, usage.tally.blocks);
  json_.Number("bytes", usage.tally.bytes);
  json_.Number("resident_bytes", usage.resident_bytes);
}

void MemoryJson::SplitFields(const ResidentParts& parts) {
  json_.Number("resident_bytes", SumOfParts(parts));
  json_.Object("parts", [&] {
    for (const ResidentPart& part : InDisplayOrder(parts)) json_.Number(part.name, part.bytes);
  });
}

void MemoryJson::WriteSiteHolder(const HolderName& holder) {
  if (!holder.is_known()) return;
  json_.Object("holder", [&] {
    json_.String("kind", holder.kind);
    json_.String("name", holder.name);
    if (!holder.field.empty()) json_.String("field", holder.field);
  });
}

void MemoryJson::WriteSites(std::string_view key, const std::vector<SiteUsage>& sites,
                            const std::function<HolderName(size_t site)>& holder_of) {
  json_.LongList(key, ShownUsage(sites, view_).shown, [&](const SiteUsage* usage) {
    json_.Object(JsonWriter::kEntry, [&] {
      UsageFields(*usage);
      if (holder_of) WriteSiteHolder(holder_of(usage->site));
      json_.StackFields(findings_.sites[usage->site]);
    });
  });
}

void MemoryJson::HolderFields(const Holder& holder) {
  const std::vector<HolderShare> fields = FieldsOf(holder);
  const bool has_main_field = !fields.empty() && fields[0].tally.bytes > holder.tally.bytes / 2;
  json_.RootFields(has_main_field ? fields[0].name : holder.name);
  UsageFields(holder);
  json_.Objects("fields", fields, [&](const HolderShare& field) {
    json_.String("name", field.name.field);
    UsageFields(field);
  });
  json_.Objects("sites", TreeOf(holder, std::identity(), MoreBytes, view_.limit()),
                [&](const HeldNode& node) {
                  UsageFields(node);
                  node.parent ? json_.Number("via", *node.parent) : json_.Null("via");
                  json_.Boolean("managed", node.managed);
                  if (!node.field.empty()) json_.String("field", node.field);
                  json_.StackFields(findings_.sites[node.site]);
                });
}

void MemoryJson::WriteHistory(const Findings::JudgedProcess& process) {
  const MemoryHistory& history = process.history;
  if (history.at_ms.empty()) return;
  json_.Object(JsonWriter::kEntry, [&] {
    json_.Number("pid", process.pid);
    json_.Numbers("at_ms", history.at_ms);
    json_.Object("parts", [&] {
      for (const auto& [name, bytes] : history.parts) json_.Numbers(name, bytes);
    });
    const auto sites = ShortlistOf(history.sites, view_, [](const MemoryHistory::Series& series) {
      return Tally{0, *std::max_element(series.bytes.begin(), series.bytes.end())};
    });
    json_.Objects("sites", sites.shown, [&](const MemoryHistory::Series* series) {
      json_.Numbers("bytes", series->bytes);
      WriteSiteHolder(series->holder);
      json_.StackFields(findings_.sites[series->site]);
    });
  });
}

void MemoryJson::WriteProfile() {
  if (!findings_.memory) return;
  const MemoryProfile& memory = *findings_.memory;
  const HolderIndex index(memory, std::identity());
  const auto live_holder = [&](size_t site) {
    const std::vector<HolderShare> shares = index.SharesOf(site);
    return shares.empty() ? HolderName() : shares[0].name;
  };
  json_.Object("memory", [&] {
    SplitFields(memory.parts);
    json_.Number("at_ms", memory.at_ms);
    json_.Number("high_water_bytes", memory.high_water_bytes);
    json_.Number("processes", memory.processes);
  });
  json_.Object("live", [&] {
    UsageFields(memory.LiveTotal());
    WriteSites("sites", memory.live, live_holder);
  });
  json_.Object("peak", [&] {
    UsageFields(memory.peak);
    json_.Number("at_ms", memory.peak.at_ms);
    WriteSites("sites", memory.peak.sites, [&](size_t site) {
      const auto found = memory.peak_holders.find(site);
      return found == memory.peak_holders.end() ? HolderName() : found->second;
    });
  });
  json_.Objects("holders", ShownUsage(memory.holders, view_).shown,
                [&](const Holder* holder) { HolderFields(*holder); });
  json_.Objects("mappings", ShownUsage(memory.mappings, view_).shown, [&](const SiteUsage* usage) {
    UsageFields(*usage, "count");
    json_.StackFields(findings_.sites[usage->site]);
  });
  WriteSites("pinning", memory.pinning, live_holder);
  json_.List("history", findings_.processes, std::bind_front(&MemoryJson::WriteHistory, this));
}

void MemoryJson::OmittedFields() {
  if (!findings_.memory) return;
  const MemoryProfile& memory = *findings_.memory;
  json_.WriteOmitted("live", ShownUsage(memory.live, view_).omitted);
  json_.WriteOmitted("peak", ShownUsage(memory.peak.sites, view_).omitted);
  json_.WriteOmitted("holders", ShownUsage(memory.holders, view_).omitted);
  json_.WriteOmitted("mappings", ShownUsage(memory.mappings, view_).omitted);
  json_.WriteOmitted("pinning", ShownUsage(memory.pinning, view_).omitted);
}

void MemoryJson::ChangeFields(const Findings::MemoryChange& change) {
  json_.Object("memory", [&] { SplitFields(change.parts); });
  json_.Object("live", [&] {
    json_.TallyFields(change.live);
    WriteSites("grew", change.grew, nullptr);
    WriteSites("shrank", change.shrank, nullptr);
    json_.Object("omitted", [&] {
      json_.WriteOmitted("grew", ShownUsage(change.grew, view_).omitted);
      json_.WriteOmitted("shrank", ShownUsage(change.shrank, view_).omitted);
    });
  });
}

}  // namespace tidemark::cli
