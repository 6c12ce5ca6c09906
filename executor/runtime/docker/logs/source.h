// Reads the files in which Docker keeps a container's log, while Docker may be rotating them. It
// blocks.
//
// Docker's API can follow a log too. But that costs the daemon memory for each container, cannot
// resume at an exact entry, and does not say which entries are parts of a line.
#pragma once

#include <optional>
#include <string>

#include "executor/runtime/docker/logs/entries.h"

namespace minion::executor::docker {

// The directory, within a container's, in which the `local` driver writes.
constexpr std::string_view kLocalLogsName = "local-logs";

// How far a log has been read. Docker renames its files, and a new one often gets the inode of the
// one just removed, so a file is known by its inode and a hash of its first bytes together.
struct SourceCursor {
  std::uint64_t inode = 0;
  std::uint64_t fingerprint = 0;
  std::uint64_t offset = 0;  // Zero while nothing at all has been read.
};

// Some bytes of one file.
struct SourceChunk {
  std::string bytes;
  bool ends_file = false;    // Docker will never add to them.
  bool is_latest = false;    // Docker had written nothing after them.
  bool follows_gap = false;  // Docker has removed the file that was being read.

  std::uint64_t inode = 0;
  std::uint64_t offset = 0;
  std::string first_bytes;  // Of the file.

  SourceCursor cursor_after(std::size_t consumed) const;
};

class LogSource {
 public:
  // Gives nothing for a container that never ran, or that has another driver.
  static Result<std::optional<LogSource>> find(const std::string& container_dir, bool has_exited);

  LogDriver driver() const { return driver_; }
  // Gives enough for the longest entry, or all that is left of the file.
  Result<SourceChunk> read_after(const SourceCursor& cursor) const;

 private:
  LogSource(LogDriver driver, std::string path, bool has_exited)
      : driver_(driver), path_(std::move(path)), has_exited_(has_exited) {}

  LogDriver driver_;
  std::string path_;
  bool has_exited_;
};

}  // namespace minion::executor::docker
