#ifndef TIDEMARK_CLI_REPORT_SITE_READER_H_
#define TIDEMARK_CLI_REPORT_SITE_READER_H_

#include <map>
#include <utility>
#include <vector>

#include "cli/report/json_input.h"
#include "cli/report/position_index.h"
#include "cli/report/report.h"

namespace tidemark::cli {

// Reads a report's modules, frames and sites, and then resolves references to them.
class SiteReader {
 public:
  enum Parts { kStacksOnly, kStacksAndLosses };

  explicit SiteReader(Report& report) : report_(report) {}

  void Read(const JsonValue& root, Parts parts);

  Address ReadAddress(const JsonValue& value) const;
  size_t ReadSiteId(const JsonValue& value) const;  // Gives the site's position.

 private:
  void ReadPieces(const JsonValue& pieces);
  uint64_t ReadNewId(const JsonValue& value);
  void JoinPieces(const JsonValue& list, Report::Site& site) const;
  Report::Site ReadRow(const JsonValue& row, Parts parts);
  Report::Site ReadFormatOneSite(const JsonValue& value, Parts parts);

  Report& report_;
  std::vector<uint32_t> piece_frames_;  // Those of all pieces, one after another.
  std::vector<size_t> piece_bounds_ = {0};
  size_t max_frames_ = 0;
  PositionIndex<uint64_t> position_of_id_;
  // Format 1 repeats each frame in every stack that has it.
  std::map<std::pair<std::optional<size_t>, uint64_t>, uint32_t> frame_positions_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_SITE_READER_H_
