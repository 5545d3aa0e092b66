#include <clocale>

#include "cli/error.h"
#include "cli/report/report.h"
#include "tests/fuzz/require.h"

namespace tidemark::cli {
namespace {

// The rest of the command follows these references without a check.
void CheckReferences(const Report& report) {
  const auto check_site = [&](size_t site) { Require(site < report.sites.size(), "sites exist"); };
  const auto check_address = [&](const Address& address) {
    Require(!address.module || *address.module < report.modules.size(), "modules exist");
  };
  const auto check_roots = [&](const Roots& roots) {
    for (const Root& root : {roots.first, roots.last}) {
      check_address(root.at);
      if (root.site) check_site(*root.site);
    }
  };
  if (const auto& memory = report.memory) {
    for (const auto* usages :
         {&memory->live, &memory->mappings, &memory->pinning, &memory->peak.sites}) {
      for (const SiteUsage& usage : *usages) check_site(usage.site);
    }
    for (const MemoryReport::Holding& holding : memory->holdings) {
      check_roots(holding.roots);
      for (const HeldSite& held : holding.sites) check_site(held.via.value_or(held.site));
    }
    for (const MemoryReport::SiteHistory& history : memory->site_histories) {
      check_site(history.site);
      Require(history.bytes.size() == memory->history_ms.size(), "histories are whole");
    }
  }
  for (const Address& frame : report.frames) check_address(frame);
  for (const Report::Site& site : report.sites) {
    for (uint32_t frame : site.stack) Require(frame < report.frames.size(), "frames exist");
    Require(site.allocator <= Allocator::kThread, "allocators are known");
  }
  for (const Report::Structure& structure : report.structures) {
    check_site(structure.site);
    for (const Report::Member& member : structure.members) check_site(member.site);
  }
  for (const Report::Growth& growth : report.growing) {
    check_site(growth.site);
    if (growth.roots) check_roots(*growth.roots);
    for (size_t site : growth.path) check_site(site);
  }
  for (const Page& page : report.pages) {
    for (const Page::Share& share : page.shares) check_site(share.site);
  }
}

void CheckText(const Report& report) {
  std::string text = report.process.executable + report.process.leaks + report.cycles.marking;
  text += report.process.unchecked.value_or("");
  for (const std::string& note : report.notes) text += note;
  for (const Region& region : report.regions) text += region.name;
  for (const Page& page : report.pages) text += page.type + page.region.value_or("");
  for (const Report::Growth& growth : report.growing)
    text += growth.roots.value_or(Roots{}).first.kind;
  for (const auto& [phase, time] : report.cycles.phase_us) text += phase;
  Require(HasNoControlCharacters(text), "text is printable");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  [[maybe_unused]] static const char* locale = std::setlocale(LC_CTYPE, "C.UTF-8");
  try {
    const Report report = ParseReport("file", {data, size});
    CheckReferences(report);
    CheckText(report);
  } catch (const Error& error) {
    Require(std::string_view(error.what()).starts_with("file: "), "a complaint names the file");
  }
  return 0;
}

}  // namespace tidemark::cli
