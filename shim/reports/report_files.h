#ifndef TIDEMARK_SHIM_REPORTS_REPORT_FILES_H_
#define TIDEMARK_SHIM_REPORTS_REPORT_FILES_H_

#include "base/relaxed.h"
#include "profiler/report/report_store.h"
#include "shim/options/options.h"
#include "shim/reports/report_path.h"
#include "shim/reports/run_link.h"

namespace tidemark {

// Keeps this process's report in a file: directly, or through `tidemark run` if the process can no
// longer reach the directory. It also limits how many forked children keep one.
class ReportFiles final : public ReportStore {
 public:
  // `options` must outlive this.
  ReportFiles(const Options& options, MetadataArena& root_memory);

  // Call on the forking thread.
  void AfterForkInChild();

  int Save(Occasion occasion, bool has_findings,
           absl::FunctionRef<int(const File&)> write) override;
  void Retract() override;
  void Describe(ReportHeading& heading) override;

  const RunLink& run() const { return run_; }
  bool is_forked() const { return forked_from_[0] != 0; }
  bool has_report() const { return has_report_.get(); }
  std::string_view program() const { return program_.data(); }
  int64_t started_at() const { return started_at_; }
  std::string_view path() const { return path_.view(); }

 private:
  enum class Name : bool { kUsual, kBeforeExec };
  // In memory that forked children share. Relaxed: nothing else depends on these counts.
  struct FamilyCounts {
    Relaxed<size_t> kept;
    Relaxed<size_t> kept_for_findings;
    Relaxed<size_t> dropped;
  };

  bool MayKeepReport(bool has_findings);
  Text<48> LabelOf(Name name) const;
  void FindPath(Name name, ReportPath::Path& path) const {
    paths_.Expand(LabelOf(name).view(), name == Name::kUsual && pid_ == paths_.first_pid(), path);
  }
  int Write(Name name, absl::FunctionRef<int(const File&)> write);
  void Remove(Name name);

  const Options& options_;
  const ReportPath paths_;
  const RunLink run_;
  std::array<char, PATH_MAX> program_{};
  FamilyCounts* family_ = nullptr;
  int pid_ = os::ProcessId();
  ReportPath::Path
      path_{};  // The usual one. It is kept here, since the host's stacks may be too small for it.
  int64_t started_at_ = os::Now();
  std::array<int, ReportHeading::kMaxAncestors> forked_from_{};
  Relaxed<bool> has_report_;  // Under the usual name.
  bool has_exec_report_ = false;
  // Once the command has been asked for a change, it makes all later ones, so that they stay in
  // order.
  bool goes_through_run_ = false;
  bool was_admitted_ = true;  // By MayKeepReport.
  bool was_dropped_ = false;
  size_t dropped_reports_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_REPORTS_REPORT_FILES_H_
