#include "profiler/report/report_writer.h"

#include <sys/auxv.h>

#include <algorithm>
#include <array>

#include "profiler/report/json_writer.h"
#include "profiler/report/memory_json.h"
#include "profiler/report/page_list.h"
#include "profiler/report/stack_json.h"

namespace tidemark {

namespace {

constexpr int kFormatVersion = 2;

class ReportWriter {
 public:
  ReportWriter(const File& file, const ReportSources& sources)
      : json_(file),
        sources_(sources),
        heading_(sources.heading),
        ledger_(sources.ledger),
        sites_(sources.stacks.sites()),
        named_(sources.process.metadata),
        pages_(sources.process.metadata),
        share_keys_(sources.process.metadata),
        stack_writer_(json_, sources.stacks, sources.process.metadata) {}

  int Write() {
    ListPages(sources_.process.malloc_heap, sources_.managed, ledger_, pages_);
    if (pages_.lost_elements() || !named_.Resize(sites_.size()) || !ListShares()) return ENOMEM;
    bool whole = true;
    json_.Object("", [&] {
      json_.Number("tidemark_report", kFormatVersion);
      json_.Object("process", [&] { WriteProcess(); });
      if (!heading_.unchecked.empty()) json_.String("unchecked", heading_.unchecked);
      if (!heading_.default_suppressions.empty())
        json_.String("suppressions", heading_.default_suppressions);
      WriteTotals();
      json_.Array("structures", [&] { WriteStructures(); });
      MemoryWriter(json_, sources_.memory, sources_.stacks,
                   MemoryReader(sources_.process.proc.memory), named_, ledger_.started_at)
          .Write();
      json_.Array("pages", [&] { WritePages(); });
      // Sites and modules come after the sections above, which determine the ones to list.
      json_.Array("sites", [&] { WriteSites(); });
      whole = stack_writer_.WriteTables();
      json_.Array("scans", [&] { WriteScans(); });
      json_.Object("cycles", [&] { WriteCycles(); });
      json_.Array("regions", [&] { WriteRegions(); });
      json_.Object("references", [&] { WriteReferences(); });
      json_.Array("notes", [&] { WriteNotes(); });
    });
    return whole ? json_.Finish() : ENOMEM;
  }

 private:
  int64_t Milliseconds(int64_t time) const {
    return std::max<int64_t>(0, time - ledger_.started_at) / kMillisecond;
  }
  bool ListShares() {
    ledger_.shares.ForEach([&](uint64_t key, const Ledger::Share&) { share_keys_.PushBack(key); });
    std::sort(share_keys_.begin(), share_keys_.end());
    return !share_keys_.lost_elements();
  }

  void TallyFields(Tally tally) {
    json_.Number("blocks", tally.blocks);
    json_.Number("bytes", tally.bytes);
  }
  void WriteTally(std::string_view key, Tally tally) {
    json_.Object(key, [&] { TallyFields(tally); });
  }

  void NameSite(std::string_view key, SiteId id) {
    named_[id] = true;
    json_.Number(key, id);
  }

  void WriteProcess() {
    const Frame entry = sources_.stacks.Resolve(getauxval(AT_ENTRY));
    json_.Number("pid", os::ProcessId());
    json_.Number("first_pid", heading_.first_pid);
    json_.String("executable", entry.module != Frame::kNoModule
                                   ? sources_.stacks.modules()[entry.module].path
                                   : "");
    json_.Number("started_unix_ms", heading_.started_unix_ms);
    json_.Number("uptime_ms", Milliseconds(os::Now()));
    json_.String("leaks", heading_.leaks);
    json_.Bool("exited", heading_.exited);
    json_.Array("forked_from", [&] {
      for (const int pid : heading_.forked_from) {
        if (pid != 0) json_.Number("", pid);
      }
    });
    json_.Number("interval_ms", heading_.interval / kMillisecond);
    if (heading_.skip_children != 0)
      json_.Number("skip_children_ms", DivideUp(heading_.skip_children, kMillisecond));
    if (heading_.dropped_reports != 0) json_.Number("dropped_reports", heading_.dropped_reports);
  }

  void WriteTotals() {
    Tally leaked;
    for (const auto& site : ledger_.sites) {
      if (!sites_.HidesPointers(site.id)) leaked.Add(site.leaked);
    }
    WriteTally("leaked", leaked);
    const auto released = std::count_if(pages_.begin(), pages_.end(), [](const ListedPage& page) {
      return page.released && page.history.region == nullptr;
    });
    json_.Object("reclaimed", [&] {
      TallyFields(ledger_.reclaimed);
      json_.Number("pages", sources_.stats.reclaimed_pages + released);
    });
  }

  void WriteStructures() {
    const auto* const end = ledger_.structures.end();
    for (const auto* part = ledger_.structures.begin(); part != end;) {
      const ScanResult::StructurePart& heads = *part++;
      const auto* const first = part;
      while (part != end && part->member != ScanResult::StructurePart::kHeads) ++part;
      if (sites_.HidesPointers(heads.head)) continue;
      json_.Object("", [&] {
        NameSite("site", heads.head);
        WriteTally("heads", heads.tally);
        json_.Bool("cycle", heads.cycle);
        if (heads.inherited) json_.Bool("inherited", true);
        json_.Array("members", [&] {
          std::for_each(first, part, [&](const ScanResult::StructurePart& member) {
            json_.Object("", [&] {
              NameSite("site", member.member);
              TallyFields(member.tally);
            });
          });
        });
      });
    }
  }

  void WritePages() {
    for (const ListedPage& page : pages_) {
      const Ledger::OfPage& history = page.history;
      json_.Object("", [&] {
        json_.Address("address", page.address);
        json_.String("type",
                     std::array{"small", "medium", "large"}[static_cast<size_t>(history.type)]);
        json_.Number("size", history.size);
        history.region != nullptr ? json_.String("region", history.region->settings().name.view())
                                  : json_.Null("region");
        json_.Number("live_bytes", page.live_bytes);
        json_.Number("leaked_bytes", history.leaked_bytes);
        json_.Number("reclaimed_bytes", history.reclaimed_bytes);
        json_.Bool("released", page.released);
        json_.Array("shares", [&] { WriteShares(page.address); });
      });
    }
  }

  void WriteShares(uintptr_t page) {
    for (const uint64_t* key = std::ranges::lower_bound(share_keys_, Ledger::Share::Key(page, 0));
         key != share_keys_.end() && Ledger::Share::PageOf(*key) == page; ++key) {
      const Ledger::Share& share = *ledger_.shares.Find(*key);
      json_.Array("", [&] {
        NameSite("", Ledger::Share::SiteOf(*key));
        json_.Number("", share.leaked_bytes);
        json_.Number("", share.reclaimed_bytes);
      });
    }
  }

  void WriteSites() {
    for (SiteId id = 0; id < named_.size(); ++id) {
      const Ledger::OfSite* site = ledger_.sites.Find(id);
      if (!named_[id] && !sites_.HidesPointers(id) && (site == nullptr || site->lost().blocks == 0))
        continue;
      stack_writer_.WriteSite(id, site != nullptr ? *site : Ledger::OfSite{}, ledger_.started_at);
    }
  }

  void WriteScans() {
    for (const Ledger::Scan& scan : ledger_.scans) {
      json_.Object("", [&] {
        json_.Number("at_ms", Milliseconds(scan.at));
        json_.Number("pause_us", scan.pause / kMicrosecond);
        json_.Number("duration_us", scan.duration / kMicrosecond);
        json_.Number("heap_bytes", scan.heap_bytes);
        json_.Number("leaked_bytes", scan.leaked_bytes);
        json_.Number("reclaimed_bytes", scan.reclaimed_bytes);
      });
    }
  }

  void WriteCycles() {
    const Stats& stats = sources_.stats;
    json_.Number("young", stats.young_cycles);
    json_.Number("full", stats.full_cycles);
    json_.Number("cancelled", stats.cancelled_cycles);
    json_.Number("pause_max_us", stats.pauses.longest / kMicrosecond);
    json_.String("marking", NameOf(stats.way));
    json_.Array("pause_histogram", [&] {
      for (const uint64_t count : stats.pauses.histogram) json_.Number("", count);
    });
    json_.Object("phase_us", [&] {
      json_.Number("roots", stats.roots_time / kMicrosecond);
      json_.Number("mark", stats.mark_time / kMicrosecond);
      json_.Number("references", stats.references_time / kMicrosecond);
      json_.Number("sweep", stats.sweep_time / kMicrosecond);
    });
  }

  void WriteRegions() {
    if (sources_.managed == nullptr) return;
    sources_.managed->ForEachRegion([&](const Region& region) {
      json_.Object("", [&] {
        json_.String("name", region.settings().name.view());
        json_.Number("limit_bytes", region.limit_bytes());
        json_.Number("live_bytes", region.live_bytes.get());
        json_.Number("reclaimed_bytes", region.reclaimed_bytes.get());
      });
    });
  }

  void WriteReferences() {
    for (size_t strength = 0; strength <= static_cast<size_t>(Strength::kPhantom); ++strength) {
      const ReferenceCounts::OfStrength& counts = sources_.stats.references.by_strength[strength];
      json_.Object(std::array{"soft", "weak", "final", "phantom"}[strength], [&] {
        json_.Number("encountered", counts.encountered);
        json_.Number("discovered", counts.discovered);
        json_.Number("cleared", counts.cleared);
      });
    }
  }

  void WriteNotes() {
    for (const Notes::Note& note : sources_.process.notes.all()) {
      Text<400> sentence(note.what);
      if (note.times > 1) sentence.Append(" (", note.times, " times)");
      json_.String("", sentence.Append(": ", note.why, ".").view());
    }
    if (sites_.size() > kIgnoredSite + 1 && !sources_.stacks.unwinds()) {
      json_.String("", "Allocation stacks have one frame: libunwind could not be loaded.");
    }
    if (sites_.is_crowded())
      json_.String("", "Later allocation stacks were cut short: there were about two million.");
  }

  JsonWriter json_;
  const ReportSources& sources_;
  const ReportHeading& heading_;
  const Ledger& ledger_;
  const Sites& sites_;
  Vector<bool> named_;
  Vector<ListedPage> pages_;
  Vector<uint64_t> share_keys_;
  StackWriter stack_writer_;
};

}  // namespace

int WriteReport(const File& file, const ReportSources& sources) {
  return ReportWriter(file, sources).Write();
}

}  // namespace tidemark
