#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <array>

#include "cli/error.h"
#include "cli/formats/formats.h"
#include "cli/formats/wording.h"
#include "cli/profile.pb.h"

namespace tidemark::cli {
namespace {

using pprof::Profile;

int64_t ToValue(uint64_t amount) {
  return static_cast<int64_t>(std::min<uint64_t>(amount, INT64_MAX));
}

// Each has two columns: objects and space. "inuse" is Go's word for live.
enum SampleKind {
  kLostSample,
  kLeakedSample,
  kReclaimedSample,
  kLiveSample,
  kPeakSample,
  kGrowingSample,
  kSampleKinds
};
constexpr const char* kSampleNames[kSampleKinds] = {"lost",  "leaked", "reclaimed",
                                                    "inuse", "peak",   "growing"};

SampleKind SampleKindOf(Shown shown) {
  constexpr SampleKind kKinds[] = {kLostSample, kLiveSample, kPeakSample, kGrowingSample};
  return kKinds[static_cast<size_t>(shown)];
}

class ProfileBuilder {
 public:
  ProfileBuilder(const Findings& findings, const View& view) {
    cut_mark_.function = kCutMark;
    StringIndex("");
    for (const std::string kind : kSampleNames) {
      AddColumn(kind + "_objects", "count");
      AddColumn(kind + "_space", "bytes");
    }
    const Shown opening = view.shown.value_or(Shown::kLost);
    profile_.set_default_column_name_index(
        StringIndex(std::string(kSampleNames[SampleKindOf(opening)]) + "_space"));
    // pprof assumes that the first mapping is the main executable.
    if (!findings.processes.empty()) MappingId(findings.processes.front().executable);
    std::map<size_t, SampleValues> samples;  // By site.
    Omitted omitted;
    for (const Shown shown : {Shown::kLost, Shown::kLive, Shown::kPeak, Shown::kGrowing}) {
      const std::vector<SiteUsage> all = UsageSinceBase(findings, shown);
      const auto sites = ShownUsage(all, view);
      if (shown == opening) omitted = sites.omitted;
      for (const SiteUsage* usage : sites.shown) {
        SampleValues& values = samples[usage->site];
        values[SampleKindOf(shown)] = usage->tally;
        if (shown != Shown::kLost) continue;
        values[kLeakedSample] = findings.sites[usage->site].leaked;
        values[kReclaimedSample] = findings.sites[usage->site].reclaimed;
      }
    }
    for (const auto& [site, values] : samples) AddSample(findings.sites[site], values);
    for (const std::string& remark : RemarksOn(findings, omitted)) {
      profile_.add_comment_indexes(StringIndex(remark));
    }
    for (const std::string& note : findings.notes) profile_.add_comment_indexes(StringIndex(note));
  }

  const Profile& profile() const { return profile_; }

 private:
  using SampleValues = std::array<Tally, kSampleKinds>;

  int64_t StringIndex(const std::string& text) {
    const auto [known, is_new] = strings_.emplace(text, strings_.size());
    if (is_new) profile_.add_strings(text);
    return known->second;
  }

  void AddColumn(const std::string& name, const std::string& unit) {
    Profile::Column& column = *profile_.add_columns();
    column.set_name_index(StringIndex(name));
    column.set_unit_index(StringIndex(unit));
  }

  int MappingId(const std::string& module) {
    const auto [known, is_new] = mappings_.emplace(module, mappings_.size() + 1);
    if (is_new) {
      Profile::Mapping& mapping = *profile_.add_mappings();
      mapping.set_id(known->second);
      mapping.set_path_index(StringIndex(module));
      // Otherwise pprof would look the addresses up again, perhaps in another build.
      mapping.set_has_functions(true);
      mapping.set_has_files(true);
      mapping.set_has_lines(true);
      mapping.set_has_inlined_frames(true);
    }
    return known->second;
  }

  uint64_t FunctionId(const std::string& name, const std::string& file) {
    const auto [known, is_new] = functions_.emplace(std::pair(name, file), functions_.size() + 1);
    if (is_new) {
      Profile::Function& function = *profile_.add_functions();
      function.set_id(known->second);
      function.set_name_index(StringIndex(name));
      function.set_file_index(StringIndex(file));
    }
    return known->second;
  }

  // `calls` are the frames of one return address.
  uint64_t LocationId(const Stack& calls) {
    const auto [known, is_new] = locations_.try_emplace(calls[0], locations_.size() + 1);
    if (!is_new) return known->second;
    const int mapping = MappingId(calls[0]->module);
    profile_.mutable_mappings(mapping - 1)->set_build_id_index(StringIndex(calls[0]->build_id));
    Profile::Location& location = *profile_.add_locations();
    location.set_id(known->second);
    location.set_mapping_id(mapping);
    location.set_address(calls[0]->address);
    for (const Frame* frame : calls) {
      Profile::Line& line = *location.add_lines();
      line.set_function_id(FunctionId(frame->Name(), frame->file));
      line.set_number(frame->line);
    }
    return known->second;
  }

  void AddSample(const Site& site, const SampleValues& values) {
    Profile::Sample& sample = *profile_.add_samples();
    for (Tally tally : values) {
      sample.add_values(ToValue(tally.blocks));
      sample.add_values(ToValue(tally.bytes));
    }
    Stack calls;
    for (const Frame* frame : site.stack) {
      calls.push_back(frame);
      if (!frame->inlined) sample.add_location_ids(LocationId(std::exchange(calls, {})));
    }
    if (site.cut) sample.add_location_ids(LocationId({&cut_mark_}));
  }

  Profile profile_;
  Frame cut_mark_;  // Stands for the callers that a cut stack lacks.
  std::map<std::string, int64_t> strings_;
  std::map<std::string, int> mappings_;
  std::map<std::pair<std::string, std::string>, uint64_t> functions_;
  std::map<const Frame*, uint64_t> locations_;
};

}  // namespace

void PrintPprof(const Findings& findings, const View& view) {
  WarnIfNothingToShow(findings, view.shown.value_or(Shown::kLost));
  std::string bytes;
  google::protobuf::io::StringOutputStream sink(&bytes);
  google::protobuf::io::GzipOutputStream gzip(&sink);
  if (!ProfileBuilder(findings, view).profile().SerializeToZeroCopyStream(&gzip) || !gzip.Close()) {
    throw Error("the profile is too large for pprof's format");
  }
  Print(bytes);
}

}  // namespace tidemark::cli
