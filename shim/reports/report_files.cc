#include "shim/reports/report_files.h"

#include <sys/mman.h>

#include <algorithm>

#include "profiler/report/report_file.h"

namespace tidemark {

namespace {

std::string_view PatternIn(const Options& options) {
  return options.output[0] != '\0' ? options.output.data() : kDefaultOutput;
}

}  // namespace

ReportFiles::ReportFiles(const Options& options, MetadataArena& root_memory)
    : options_(options), paths_(PatternIn(options), root_memory), run_(PatternIn(options)) {
  FindPath(Name::kUsual, path_);
  const long shared = os::Call(SYS_mmap, 0, os::PageBytes(), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1);
  if (shared > 0) family_ = At<FamilyCounts>(shared);
  if (!run_.exists()) return;
  os::Call(SYS_readlinkat, AT_FDCWD, &"/proc/self/exe"[0], program_.data(), program_.size() - 1);
  run_.Tell(RunMessage::kStarted, program_.data());
}

void ReportFiles::AfterForkInChild() {
  std::shift_right(forked_from_.begin(), forked_from_.end(), 1);
  forked_from_[0] = std::exchange(pid_, os::ProcessId());
  FindPath(Name::kUsual, path_);
  started_at_ = os::Now();
  has_report_.set(false);
  has_exec_report_ = goes_through_run_ = was_admitted_ = was_dropped_ = false;
  dropped_reports_ = 0;
}

int ReportFiles::Save(Occasion occasion, bool has_findings,
                      absl::FunctionRef<int(const File&)> write) {
  int error = 0;
  if (occasion == Occasion::kBeforeExec) {
    has_findings |=
        was_admitted_ && family_ != nullptr && dropped_reports_ + family_->dropped.get() != 0;
    if (has_findings && MayKeepReport(has_findings))
      has_exec_report_ = (error = Write(Name::kBeforeExec, write)) == 0;
    if (error == 0 && has_report_.exchange(false)) Remove(Name::kUsual);
  } else if (MayKeepReport(has_findings) && (error = Write(Name::kUsual, write)) == 0) {
    has_report_.set(true);
  }
  if (error == 0 && occasion != Occasion::kRunning) {
    const bool saved = has_exec_report_ || has_report_.get();
    run_.Tell(RunMessage::kFinished,
              saved ? LabelOf(has_exec_report_ ? Name::kBeforeExec : Name::kUsual).view() : "");
  }
  return error;
}

void ReportFiles::Retract() {
  if (std::exchange(has_exec_report_, false)) Remove(Name::kBeforeExec);
  if (has_report_.exchange(false)) Remove(Name::kUsual);
  run_.Tell(RunMessage::kResumed);
}

// Whichever process writes next takes over the count of dropped reports, so that each is told once.
void ReportFiles::Describe(ReportHeading& heading) {
  if (family_ != nullptr && was_admitted_) dropped_reports_ += family_->dropped.exchange(0);
  heading.first_pid = paths_.first_pid();
  heading.forked_from = forked_from_;
  heading.dropped_reports = dropped_reports_;
}

// Children with findings have an allowance of their own, which clean ones cannot use up.
bool ReportFiles::MayKeepReport(bool has_findings) {
  if (was_admitted_ || family_ == nullptr) return true;
  was_admitted_ = family_->kept.add(1) <= options_.max_reports ||
                  (has_findings && family_->kept_for_findings.add(1) <= options_.max_reports);
  if (!was_admitted_ && has_findings && !std::exchange(was_dropped_, true) &&
      run_.Tell(RunMessage::kDropped) != 0)
    family_->dropped.add(1);
  return was_admitted_;
}

Text<48> ReportFiles::LabelOf(Name name) const {
  return name == Name::kUsual ? Text<48>(pid_) : Text<48>(pid_, '-', started_at_ / kMicrosecond);
}

int ReportFiles::Write(Name name, absl::FunctionRef<int(const File&)> write) {
  ReportPath::Path path;
  FindPath(name, path);
  if (!run_.takes_reports()) return ReplaceFile(path.c_str(), write);
  if (!goes_through_run_ && run_.SharesDirectoryOf(path.view()) &&
      ReplaceFile(path.c_str(), write) == 0)
    return 0;
  goes_through_run_ = true;
  const File report(os::Call(SYS_memfd_create, &"tidemark"[0], MFD_CLOEXEC));
  if (report.is_open() && write(report) == 0 &&
      run_.Tell(RunMessage::kReport, LabelOf(name).view(), 0, report) == 0)
    return 0;
  return ReplaceFile(path.c_str(), write);
}

void ReportFiles::Remove(Name name) {
  ReportPath::Path path;
  FindPath(name, path);
  const auto unlink = [&] { return os::Call(SYS_unlinkat, AT_FDCWD, path.c_str(), 0) == 0; };
  if (!goes_through_run_ && unlink()) return;
  goes_through_run_ = true;
  if (run_.Tell(RunMessage::kReport, LabelOf(name).view()) != 0) unlink();
}

}  // namespace tidemark
