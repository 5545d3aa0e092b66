#ifndef TIDEMARK_PROFILER_EXAMINATION_H_
#define TIDEMARK_PROFILER_EXAMINATION_H_

#include "host/memory/huge_pages.h"
#include "profiler/reclaim_policy.h"
#include "profiler/scan/census.h"
#include "profiler/scan/leak_scan.h"

namespace tidemark {

// One scan, from the first stop until its results are on the service thread. It has three steps: a
// Survey, a Census, and a LeakScan, of which only the last needs memory to hold still.
//
// In a small process, all three run frozen. In a large one, a snapshot that lived so long could
// double the memory. There the first two run beside the host, and the last is left out if the
// blocks that the survey missed are just those that were lost before.
class Examination {
 public:
  struct Tools {
    absl::FunctionRef<Heaps()> heaps;  // The first region may be registered at any moment.
    MappingLog& mappings;
    WorkerPool& workers;
    SuppressionCheck& suppressions;
    ReclaimPolicy& reclaim_policy;
    HeapGraph::Interlude interlude;
  };
  enum class Setting : uint8_t { kBySize, kSnapshot, kStop };
  struct Wishes {
    bool reclaim = false;
    bool check_suppressions = false;
    Setting setting = Setting::kBySize;
    bool is_awaited = false;
  };

  Examination(const Tools& tools, Wishes wishes)
      : census(tools.heaps().process.metadata),
        losses(tools.heaps().process.metadata),
        tools_(tools),
        process_(tools.heaps().process),
        wishes_(wishes),
        huge_pages_(process_.proc, process_.metadata) {}

  // `lost_before` is from the last scan. Even with a doubt, there may be a census.
  Doubt Run(Fingerprint lost_before);
  // Repairs what a snapshot has done to the host's huge pages. It takes a while.
  void CleanUp() { huge_pages_.Rebuild(tools_.interlude); }

  Census census;
  ScanResult losses;
  bool has_census = false;
  bool has_losses = false;
  size_t hiding_sites = 0;  // How many there were when memory was frozen.
  Pauses pauses;

 private:
  Doubt RunBesideHost(Fingerprint lost_before);
  Doubt RunAllFrozen();
  Doubt IndexFrozen(HeapGraph& graph);
  Doubt FindLosses(HeapGraph& frozen, const Survey& survey);
  // Runs `work` in a snapshot or a stop. With `takes_census`, that fills in the census too.
  Doubt Freeze(bool takes_census, absl::FunctionRef<Doubt()> work);
  template <typename Visit>
  void ForEachResult(bool with_census, Visit visit);

  const Tools tools_;
  Process& process_;
  const Wishes wishes_;
  HugePages huge_pages_;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_EXAMINATION_H_
