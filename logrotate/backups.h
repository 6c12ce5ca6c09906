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

// The time in a backup's name, which identifies it. Each is later than the last, even if the clock
// is set back.
using BackupTime = std::chrono::time_point<WallClock, std::chrono::milliseconds>;

// If the path is a symbolic link, gives its target, beside which the log is rotated. Otherwise
// gives the path itself.
std::string follow_log_link(std::string path);

class Backups {
 public:
  explicit Backups(const std::string& log_path);

  std::string plain_path(BackupTime stamp) const;
  std::string compressed_path(BackupTime stamp) const { return plain_path(stamp) + ".gz"; }
  bool exists(BackupTime stamp) const;

  // Oldest first. Files with any other name are never listed, and so never removed.
  Result<std::vector<BackupTime>> list() const;

  // Removes those that are too many or too old.
  Result<> prune(const Policy& policy, WallTime now) const;

 private:
  std::string name(BackupTime stamp) const;
  std::optional<BackupTime> time_of(std::string_view file_name) const;

  std::string directory_;
  std::string prefix_;
  std::string extension_;
};

}  // namespace minion::logrotate
