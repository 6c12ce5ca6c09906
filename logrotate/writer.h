// Appends a byte stream to a log file, and rotates it.
//
// The file is looked up again before every write, so anyone may remove, move, replace or truncate
// it. Bytes that cannot be written are dropped, and counted in the log once it works again: a
// writer never waits for space.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/files.h"
#include "logrotate/backups.h"
#include "logrotate/policy.h"
#include "logrotate/splitting.h"

namespace minion::logrotate {

class Writer {
 public:
  // Makes the file, and its directory, if they are missing.
  static Result<Writer> open(const std::string& path, const Policy& policy);

  // Near the end of a file, an unfinished line is held back until it is known to fit.
  void write(std::string_view bytes, WallTime now);

  // Whether there is a held line, or a count of dropped bytes, for flush() to write.
  bool has_backlog() const { return !held_.empty() || unreported_.count > 0; }
  void flush(RestOfLine rest, WallTime now);

  const std::string& path() const { return path_; }
  const Policy& policy() const { return policy_; }
  const Backups& backups() const { return backups_; }
  std::int64_t rotations() const { return rotations_; }
  Bytes dropped() const { return dropped_; }

  // Why bytes are being dropped. Empty once they no longer are.
  const std::string& problem() const { return failure_.message; }

 private:
  Writer(const std::string& path, const Policy& policy);

  // Gives the end of `bytes` that is to be held back.
  std::string_view store(std::string_view bytes, RestOfLine rest, WallTime now);
  Result<> look_up_file();
  Result<> reopen();
  Result<> report_loss(WallTime now);
  Result<> append(std::string_view& bytes, std::size_t length);
  Result<> rotate(WallTime now);

  std::string path_;
  Policy policy_;
  Backups backups_;
  BackupTime newest_backup_;
  std::int64_t rotations_ = 0;

  Fd file_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  mode_t mode_ = 0644;  // A new file is as private as the one before it.
  FileState file_state_;
  std::string held_;

  Bytes dropped_;
  Bytes unreported_;
  Error failure_;
};

}  // namespace minion::logrotate
