#include "cli/memory/parts.h"

#include <utility>

#include "cli/report/tally.h"

namespace tidemark::cli {
namespace {

constexpr std::pair<const char*, const char*> kKnownParts[] = {
    {"live", "reachable malloc blocks"},
    {"leaked", "unreachable malloc blocks"},
    {"rounding", "size classes and trailers"},
    {"gaps", "free blocks in used spans"},
    {"free", "free, but not yet returned"},
    {"metadata", "Tidemark's own"},
    {"regions", "managed regions"},
    {"mappings", "the program's own, and shared memory"},
    {"stacks", "of threads"},
    {"globals", "written data of modules"},
    {"files", "mapped code and files"}};

}  // namespace

std::vector<ResidentPart> InDisplayOrder(const ResidentParts& parts) {
  ResidentParts rest = parts;
  std::vector<ResidentPart> ordered;
  for (const auto& [name, meaning] : kKnownParts) {
    if (const auto part = rest.extract(name)) ordered.push_back({name, part.mapped(), meaning});
  }
  for (const auto& [name, bytes] : rest) ordered.push_back({name, bytes, ""});
  return ordered;
}

uint64_t BytesOfPart(const ResidentParts& parts, const std::string& name) {
  const auto found = parts.find(name);
  return found == parts.end() ? 0 : found->second;
}

uint64_t SumOfParts(const ResidentParts& parts) {
  uint64_t total = 0;
  for (const auto& [name, bytes] : parts) total = Plus(total, bytes);
  return total;
}

}  // namespace tidemark::cli
