#ifndef TIDEMARK_CLI_MEMORY_PARTS_H_
#define TIDEMARK_CLI_MEMORY_PARTS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tidemark::cli {

// The split of resident memory: bytes by the name of each part.
using ResidentParts = std::map<std::string, uint64_t>;

struct ResidentPart {
  std::string name;
  uint64_t bytes;
  const char* meaning;  // Empty for a part that a later release has added.
};

std::vector<ResidentPart> InDisplayOrder(const ResidentParts& parts);
uint64_t BytesOfPart(const ResidentParts& parts, const std::string& name);
uint64_t SumOfParts(const ResidentParts& parts);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_MEMORY_PARTS_H_
