#include <array>

#include "cli/formats/formats.h"
#include "cli/formats/json_fields.h"
#include "cli/formats/json_memory.h"
#include "cli/report/verdict.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

class FindingsJson {
 public:
  FindingsJson(const Findings& findings, const View& view)
      : findings_(findings),
        view_(view),
        ranks_(findings.sites.size(), kUnlisted),
        memory_(findings, view, json_) {}

  void Write() {
    json_.Document([&] {
      json_.Number("format", 1);
      WriteVerdict();
      json_.WriteTally("lost", findings_.total.lost());
      json_.WriteTally("leaked", findings_.total.leaked);
      json_.Object("reclaimed", [&] {
        json_.TallyFields(findings_.reclaimed());
        json_.Number("pages", findings_.released_pages);
      });
      WriteLists();
      memory_.WriteProfile();
      WriteUncounted();
      json_.List("pages", findings_.pages, [&](const Page& page) { WritePage(page); });
      json_.List("processes", findings_.processes,
                 [&](const Findings::JudgedProcess& each) { WriteProcess(each); });
      WriteRegionsAndCycles();
      json_.Strings("notes", findings_.notes);
      if (findings_.base) WriteBase(*findings_.base);
    });
  }

 private:
  static constexpr size_t kUnlisted = SIZE_MAX;
  static constexpr std::string_view kEntry = JsonWriter::kEntry;

  void WriteVerdict() {
    const LeakVerdict verdict(findings_);
    json_.String("verdict", verdict.name());
    json_.Objects("unchecked", verdict.unchecked, [&](const LeakVerdict::Unchecked& each) {
      json_.Number("pid", each.process->pid);
      json_.String("executable", each.process->executable);
      json_.String("reason", each.reason);
    });
    if (verdict.skip_children_ms != 0) {
      json_.Object("skipped",
                   [&] { json_.Number("children_shorter_than_ms", verdict.skip_children_ms); });
    }
    json_.Number("processes_left_out", findings_.processes_left_out);
  }

  void LossFields(const Losses& losses) {
    json_.TallyFields(losses.lost());
    json_.WriteTally("leaked", losses.leaked);
    json_.WriteTally("reclaimed", losses.reclaimed);
    json_.Real("bytes_per_second", losses.bytes_per_second);
    json_.Boolean("stopped", losses.stopped());
    json_.Number("first_seen_ms", losses.first_seen_ms);
    json_.Number("last_seen_ms", losses.last_seen_ms);
  }

  void WriteListedPart(size_t site, Tally tally) {
    if (ranks_[site] == kUnlisted) return;
    json_.Object(kEntry, [&] {
      json_.TallyFields(tally);
      json_.Number("site", ranks_[site]);
    });
  }

  void FindingFields(const Finding& finding) {
    LossFields(finding);
    json_.Numbers("pids", findings_.PidsOf(finding));
    json_.Boolean("cycle", finding.is_cycle);
    json_.Boolean("cut", finding.cut);
    json_.WriteFrame("own_frame", findings_.sites[finding.site()].own_frame());
    const auto write_parts = [&](const Finding::Branch& branch) {
      for (const Finding::Part& part : branch.parts) WriteListedPart(part.site, part.lost);
    };
    json_.List("sites", finding.callers, write_parts);
    json_.List("holds", finding.holds, write_parts);
  }

  void WriteStructure(size_t head, const Findings::Structure& structure) {
    if (ranks_[head] == kUnlisted) return;
    json_.Object(kEntry, [&] {
      json_.Number("site", ranks_[head]);
      json_.WriteTally("heads", structure.heads);
      json_.Boolean("cycle", structure.cycle);
      json_.List("members", structure.members,
                 [&](const auto& member) { WriteListedPart(member.first, member.second); });
    });
  }

  void GrowthFields(const Findings::Growth& growth) {
    json_.TallyFields(growth.tally);
    json_.Real("bytes_per_second", growth.bytes_per_second);
    json_.Boolean("stopped", growth.stopped());
    if (growth.stopped_ms) json_.Number("stopped_ms", *growth.stopped_ms);
    json_.RootFields(growth.holder);
    json_.List("path", growth.path,
               [&](size_t site) { json_.WriteFrame(kEntry, findings_.sites[site].own_frame()); });
    json_.StackFields(findings_.sites[growth.site]);
  }

  void WriteLists() {
    const auto groups = ShownFindings(findings_, view_);
    const auto sites = ShownSites(findings_, view_);
    const auto growing = ShownGrowth(findings_.growing, view_);
    for (size_t rank = 0; rank < sites.shown.size(); ++rank) ranks_[*sites.shown[rank]] = rank;
    json_.Object("omitted", [&] {
      json_.WriteOmitted("findings", groups.omitted);
      json_.WriteOmitted("sites", sites.omitted);
      json_.WriteOmitted("growing", growing.omitted);
      memory_.OmittedFields();
    });
    json_.Objects("findings", groups.shown,
                  [&](const Finding* finding) { FindingFields(*finding); });
    json_.Objects("sites", sites.shown, [&](const size_t* position) {
      const Site& site = findings_.sites[*position];
      LossFields(site);
      json_.Numbers("pids", site.pids);
      json_.StackFields(site);
    });
    json_.List("structures", findings_.structures,
               [&](const auto& entry) { WriteStructure(entry.first, entry.second); });
    json_.Objects("growing", growing.shown,
                  [&](const Findings::Growth* each) { GrowthFields(*each); });
  }

  void WriteUncounted() {
    json_.List("hides_pointers", findings_.sites, [&](const Site& site) {
      if (site.hides_pointers) json_.Object(kEntry, [&] { json_.StackFields(site); });
    });
    json_.Objects("suppressed", findings_.suppressed, [&](const auto& entry) {
      json_.TallyFields(entry.second);
      json_.String("pattern", entry.first);
    });
  }

  void WritePage(const Page& page) {
    std::vector<Page::Share> shares = page.shares;
    std::erase_if(shares,
                  [&](const Page::Share& share) { return ranks_[share.site] == kUnlisted; });
    json_.Object(kEntry, [&] {
      json_.String("address", Hexadecimal(page.address));
      json_.String("type", page.type);
      json_.Number("live_bytes", page.live_bytes);
      json_.Number("leaked_bytes", page.leaked_bytes);
      json_.Number("reclaimed_bytes", page.reclaimed_bytes);
      json_.Number("uncounted_bytes", page.uncounted_bytes);
      json_.Number("size", page.size);
      page.region ? json_.String("region", *page.region) : json_.Null("region");
      json_.Boolean("released", page.released);
      json_.Number("pid", page.pid);
      json_.List("sites", shares,
                 [&](const Page::Share& share) { json_.Number(kEntry, ranks_[share.site]); });
      json_.List("shares", shares, [&](const Page::Share& share) {
        json_.Numbers(kEntry,
                      std::array{ranks_[share.site], share.leaked_bytes, share.reclaimed_bytes});
      });
    });
  }

  void WriteProcess(const Findings::JudgedProcess& process) {
    json_.Object(kEntry, [&] {
      json_.String("report", Printable(process.report_name));
      json_.Number("pid", process.pid);
      json_.String("executable", process.executable);
      json_.Number("started_unix_ms", process.started_unix_ms);
      json_.Number("uptime_ms", process.uptime_ms);
      json_.String("leaks", process.leaks);
      json_.Boolean("exited", process.exited);
      json_.Numbers("forked_from", process.forked_from);
      if (process.memory) json_.Number("resident_bytes", process.memory->resident_bytes());
      json_.Objects("scans", process.scans, [&](const Scan& scan) {
        json_.Number("at_ms", scan.at_ms);
        json_.Number("pause_us", scan.pause_us);
        json_.Number("duration_us", scan.duration_us);
        json_.Number("heap_bytes", scan.heap_bytes);
        json_.Number("leaked_bytes", scan.leaked_bytes);
        json_.Number("reclaimed_bytes", scan.reclaimed_bytes);
      });
    });
  }

  void WriteRegionsAndCycles() {
    json_.Objects("regions", findings_.regions, [&](const Region& region) {
      json_.Number("pid", region.pid);
      json_.String("name", region.name);
      json_.Number("limit_bytes", region.limit_bytes);
      json_.Number("live_bytes", region.live_bytes);
      json_.Number("reclaimed_bytes", region.reclaimed_bytes);
    });
    json_.Object("cycles", [&] {
      const Cycles& cycles = findings_.cycles;
      json_.Number("young", cycles.young);
      json_.Number("full", cycles.full);
      json_.Number("cancelled", cycles.cancelled);
      json_.Number("pause_max_us", cycles.pause_max_us);
      json_.String("marking", cycles.marking);
      json_.Numbers("pause_histogram", cycles.pause_histogram);
      json_.Object("phase_us", [&] {
        for (const auto& [phase, time] : cycles.phase_us) json_.Number(phase, time);
      });
    });
    json_.Object("references", [&] {
      for (const auto& entry : findings_.references) {
        json_.Object(entry.first, [&] {
          json_.Number("encountered", entry.second.encountered);
          json_.Number("discovered", entry.second.discovered);
          json_.Number("cleared", entry.second.cleared);
        });
      }
    });
  }

  void WriteBase(const Findings::Base& base) {
    json_.Object("base", [&] {
      json_.WriteTally("leaked", base.leaked);
      json_.WriteTally("reclaimed", base.reclaimed);
      const auto shrunk =
          ShortlistOf(base.shrunk, view_, [](const Site& site) { return site.lost(); });
      json_.WriteOmitted("omitted", shrunk.omitted);
      json_.Objects("shrunk", shrunk.shown, [&](const Site* site) {
        json_.TallyFields(site->lost());
        json_.StackFields(*site);
      });
      if (base.memory) memory_.ChangeFields(*base.memory);
    });
  }

  const Findings& findings_;
  const View& view_;
  JsonFields json_;
  std::vector<size_t> ranks_;  // From positions in the findings to positions in "sites".
  MemoryJson memory_;
};

}  // namespace

void PrintJson(const Findings& findings, const View& view) { FindingsJson(findings, view).Write(); }

}  // namespace tidemark::cli
