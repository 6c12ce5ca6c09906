// Compresses a log's backups a little at a time, so that the log itself never waits for long.
#pragma once

#include <optional>
#include <string>

#include "common/base/files.h"
#include "logrotate/backups.h"
#include "logrotate/gzip_file.h"

namespace minion::logrotate {

class Compressor {
 public:
  explicit Compressor(const std::string& log_path);
  Compressor(const Compressor&) = delete;
  ~Compressor();

  // Gives false when there was nothing to do. A backup that fails, or that would grow, stays plain.
  Result<bool> step();

 private:
  Result<bool> begin_next();
  Result<> copy_piece();
  Result<> replace_original();
  void abandon();

  Backups backups_;
  std::string draft_path_;
  BackupTime current_;  // The backup being compressed. It and older ones are not tried again.
  Fd original_;
  std::optional<GzipFile> draft_;
};

}  // namespace minion::logrotate
