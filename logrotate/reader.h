// Reads a log from its oldest backup to its newest byte, while a Writer may be rotating it.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>

#include "common/base/files.h"
#include "logrotate/backups.h"
#include "logrotate/gzip_file.h"

namespace minion::logrotate {

class Reader {
 public:
  explicit Reader(const std::string& path) : path_(follow_log_link(path)), backups_(path_) {}

  // Whether the log, or any backup of it, exists.
  bool found() const;

  // Gives 0 when it has caught up, and more later if the log grows. After an error it goes on with
  // the next file.
  Result<std::size_t> read(std::span<char> buffer);

 private:
  bool is_open() const { return plain_ || compressed_; }
  Result<> open_next();
  Result<> open_backup(BackupTime stamp);
  Result<> list_unread();
  Result<std::size_t> read_open_file(std::span<char> buffer);
  bool live_file_is_current();
  Result<> close_file();

  enum class Source {
    kBackup,
    kLive,
    kFormerlyLive,  // No longer has the log's name. What was added last is yet to be read.
  };

  std::string path_;
  Backups backups_;
  BackupTime last_read_;  // The newest backup that has been opened. It and older ones are skipped.
  std::deque<BackupTime> unread_;
  Source source_ = Source::kBackup;
  Fd plain_;
  std::optional<GzipFile> compressed_;
};

}  // namespace minion::logrotate
