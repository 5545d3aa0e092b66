#include <absl/strings/str_cat.h>

#include <array>
#include <unordered_map>

#include "cli/formats/formats.h"
#include "cli/formats/json_writer.h"
#include "cli/report/verdict.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

class FindingsJson {
 public:
  FindingsJson(const Findings& findings, const View& view)
      : findings_(findings), view_(view), json_(Print), ranks_(findings.sites.size(), kUnlisted) {}

  void Write() {
    json_.Document([&] {
      json_.Number("format", 1);
      WriteVerdict();
      WriteTally("lost", findings_.total.lost());
      WriteTally("leaked", findings_.total.leaked);
      json_.Object("reclaimed", [&] {
        TallyFields(findings_.reclaimed());
        json_.Number("pages", findings_.released_pages);
      });
      WriteLists();
      WriteUncounted();
      json_.List("pages", findings_.pages, [&](const Page& page) { WritePage(page); });
      json_.List("processes", findings_.processes,
                 [&](const Process& each) { WriteProcess(each); });
      WriteRegionsAndCycles();
      json_.Strings("notes", findings_.notes);
      if (findings_.base) WriteBase(*findings_.base);
    });
  }

 private:
  static constexpr size_t kUnlisted = SIZE_MAX;
  static constexpr std::string_view kEntry = JsonWriter::kEntry;

  template <typename Entries, typename Fields>
  void Objects(std::string_view key, const Entries& entries, Fields fields) {
    json_.List(key, entries,
               [&](const auto& entry) { json_.Object(kEntry, [&] { fields(entry); }); });
  }

  void TallyFields(Tally tally) {
    json_.Number("blocks", tally.blocks);
    json_.Number("bytes", tally.bytes);
  }

  void WriteTally(std::string_view key, Tally tally) {
    json_.Object(key, [&] { TallyFields(tally); });
  }

  void WriteVerdict() {
    const LeakVerdict verdict(findings_);
    json_.String("verdict", verdict.name());
    Objects("unchecked", verdict.unchecked, [&](const LeakVerdict::Unchecked& each) {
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

  // A frame may be in a million stacks, so its text is made once.
  void WriteFrame(std::string_view key, const Frame* frame) {
    if (frame == nullptr) return json_.Null(key);
    std::string& text = frame_texts_[frame];
    if (text.empty()) {
      const auto quote = JsonWriter::Quote;
      text = absl::StrCat("{\"function\": ", quote(frame->function),
                          ", \"file\": ", quote(frame->file), ", \"line\": ", frame->line,
                          ", \"full_name\": ", quote(frame->full_name),
                          ", \"inlined\": ", frame->inlined ? "true" : "false",
                          ", \"module\": ", quote(frame->module),
                          ", \"address\": ", quote(Hexadecimal(frame->address)), "}");
    }
    json_.Raw(key, text);
  }

  void StackFields(const Site& site) {
    const std::vector<std::string>& names = NamesOf(site.allocator);
    names.empty() ? json_.Null("allocator") : json_.String("allocator", names[0]);
    json_.Boolean("cut", site.cut);
    WriteFrame("own_frame", site.own_frame());
    json_.List("frames", site.stack, [&](const Frame* frame) { WriteFrame(kEntry, frame); });
  }

  void LossFields(const Losses& losses) {
    TallyFields(losses.lost());
    WriteTally("leaked", losses.leaked);
    WriteTally("reclaimed", losses.reclaimed);
    json_.Real("bytes_per_second", losses.bytes_per_second);
    json_.Boolean("stopped", losses.stopped());
    json_.Number("first_seen_ms", losses.first_seen_ms);
    json_.Number("last_seen_ms", losses.last_seen_ms);
  }

  void WriteListedPart(size_t site, Tally tally) {
    if (ranks_[site] == kUnlisted) return;
    json_.Object(kEntry, [&] {
      TallyFields(tally);
      json_.Number("site", ranks_[site]);
    });
  }

  void FindingFields(const Finding& finding) {
    LossFields(finding);
    json_.Numbers("pids", findings_.PidsOf(finding));
    json_.Boolean("cycle", finding.is_cycle);
    json_.Boolean("cut", finding.cut);
    WriteFrame("own_frame", findings_.sites[finding.site()].own_frame());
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
      WriteTally("heads", structure.heads);
      json_.Boolean("cycle", structure.cycle);
      json_.List("members", structure.members,
                 [&](const auto& member) { WriteListedPart(member.first, member.second); });
    });
  }

  void GrowthFields(const Findings::Growth& growth) {
    TallyFields(growth.tally);
    json_.Real("bytes_per_second", growth.bytes_per_second);
    json_.Object("root", [&] {
      json_.String("kind", growth.root_kind);
      json_.String("name", growth.root_name);
    });
    json_.List("path", growth.path,
               [&](size_t site) { WriteFrame(kEntry, findings_.sites[site].own_frame()); });
    StackFields(findings_.sites[growth.site]);
  }

  void WriteOmitted(std::string_view key, const Omitted& omitted) {
    json_.Object(key, [&] {
      json_.Number("count", omitted.count);
      TallyFields(omitted.tally);
    });
  }

  void WriteLists() {
    const auto groups = ShownFindings(findings_, view_);
    const auto sites = ShownSites(findings_, view_);
    const auto growing = ShownGrowth(findings_.growing, view_);
    for (size_t rank = 0; rank < sites.shown.size(); ++rank) ranks_[*sites.shown[rank]] = rank;
    json_.Object("omitted", [&] {
      WriteOmitted("findings", groups.omitted);
      WriteOmitted("sites", sites.omitted);
      WriteOmitted("growing", growing.omitted);
    });
    Objects("findings", groups.shown, [&](const Finding* finding) { FindingFields(*finding); });
    Objects("sites", sites.shown, [&](const size_t* position) {
      const Site& site = findings_.sites[*position];
      LossFields(site);
      json_.Numbers("pids", site.pids);
      StackFields(site);
    });
    json_.List("structures", findings_.structures,
               [&](const auto& entry) { WriteStructure(entry.first, entry.second); });
    Objects("growing", growing.shown, [&](const Findings::Growth* each) { GrowthFields(*each); });
  }

  void WriteUncounted() {
    json_.List("hides_pointers", findings_.sites, [&](const Site& site) {
      if (site.hides_pointers) json_.Object(kEntry, [&] { StackFields(site); });
    });
    Objects("suppressed", findings_.suppressed, [&](const auto& entry) {
      TallyFields(entry.second);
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

  void WriteProcess(const Process& process) {
    json_.Object(kEntry, [&] {
      json_.String("report", process.report_name);
      json_.Number("pid", process.pid);
      json_.String("executable", process.executable);
      json_.Number("started_unix_ms", process.started_unix_ms);
      json_.Number("uptime_ms", process.uptime_ms);
      json_.String("leaks", process.leaks);
      json_.Boolean("exited", process.exited);
      json_.Numbers("forked_from", process.forked_from);
      Objects("scans", process.scans, [&](const Scan& scan) {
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
    Objects("regions", findings_.regions, [&](const Region& region) {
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
      WriteTally("leaked", base.leaked);
      WriteTally("reclaimed", base.reclaimed);
      const auto shrunk =
          ShortlistOf(base.shrunk, view_, [](const Site& site) { return site.lost(); });
      WriteOmitted("omitted", shrunk.omitted);
      Objects("shrunk", shrunk.shown, [&](const Site* site) {
        TallyFields(site->lost());
        StackFields(*site);
      });
    });
  }

  const Findings& findings_;
  const View& view_;
  JsonWriter json_;
  std::vector<size_t> ranks_;  // From positions in the findings to positions in "sites".
  std::unordered_map<const Frame*, std::string> frame_texts_;
};

}  // namespace

void PrintJson(const Findings& findings, const View& view) { FindingsJson(findings, view).Write(); }

}  // namespace tidemark::cli
