// A log's rotated files. Those of executor.log are named executor-2016-10-15T08-30-00.000.log, by
// the time of rotation in UTC, with .gz added once they are compressed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/result.h"
#include "common/base/time.h"
#include "logrotate/policy.h"

namespace minion::logrotate {

// A backup's identity. A log's stamps only rise, even when the clock does not.
using Stamp = std::chrono::time_point<WallClock, std::chrono::milliseconds>;

// Where a log that is a symbolic link really is, and so where it is rotated. Else the path itself.
std::string follow_log_link(std::string path);

class Backups {
 public:
  explicit Backups(const std::string& log_path);

  std::string plain_path(Stamp stamp) const;
  std::string compressed_path(Stamp stamp) const { return plain_path(stamp) + ".gz"; }
  bool exists(Stamp stamp) const;

  // Oldest first. Files with any other name are never listed, and so never removed.
  Result<std::vector<Stamp>> list() const;

  // Removes those that are too many or too old.
  Result<> prune(const Policy& policy, WallTime now) const;

 private:
  std::string name(Stamp stamp) const;
  std::optional<Stamp> stamp_of(std::string_view file_name) const;

  std::string directory_;
  std::string prefix_;
  std::string extension_;
};

}  // namespace minion::logrotate
