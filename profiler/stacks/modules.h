#ifndef TIDEMARK_PROFILER_STACKS_MODULES_H_
#define TIDEMARK_PROFILER_STACKS_MODULES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/vector.h"
#include "base/word_map.h"
#include "host/memory/memory_reader.h"
#include "profiler/stacks/stable_table.h"

struct dl_find_object;

namespace tidemark {

// A module's index and an address without the load bias, which stay meaningful after the module is
// unloaded. With kNoModule, the address is absolute.
struct Frame {
  static constexpr uint64_t kNoModule = 0xffff;

  bool operator==(const Frame&) const = default;
  uint64_t Hash() const { return MixBits(std::bit_cast<uint64_t>(*this)); }

  uint64_t address : 48;
  uint64_t module : 16;
};

// The executable or a library.
struct Module {
  std::string_view path;
  std::array<uint8_t, 64> build_id;
  size_t build_id_bytes;
  int64_t size;
  int64_t modified_at;  // Seconds.
};

// The table of all modules that have appeared in a stack; turns run-time addresses into Frames. It
// runs inside malloc, so it takes none of the loader's locks.
class Modules {
 public:
  explicit Modules(MetadataArena& metadata)
      : metadata_(metadata), modules_(metadata), loaded_(metadata) {}

  // The caller must serialise calls of Resolve and FindUnloaded. Without a `reader`, the module
  // must
  // stay loaded meanwhile.
  Frame Resolve(uintptr_t address, const MemoryReader* reader = nullptr);
  // Calls `forget` with the addresses of each module that was unloaded since the last
  // call.
  void FindUnloaded(absl::FunctionRef<void(Range)> forget);

  uint32_t size() const { return modules_.size(); }
  const Module& operator[](size_t index) const { return modules_[index]; }

 private:
  static constexpr size_t kMaxModules = 32 * kKiB;

  struct Loaded {
    const void* link_map;
    Range addresses;
    uintptr_t bias;
    uint32_t module;
  };

  bool AddLoaded(const dl_find_object& object, const MemoryReader* reader);
  uint32_t FindOrAdd(Module module);

  MetadataArena& metadata_;
  StableTable<Module, kMaxModules> modules_;
  Vector<Loaded> loaded_;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_MODULES_H_
