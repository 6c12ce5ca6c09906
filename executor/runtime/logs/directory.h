// An open directory of logs. A pod with a hostPath can put anything in one, at any moment, so this
// follows no link and opens nothing but regular files. A name that is not one part of a path fails.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.h"

namespace minion::executor {

bool is_file_name(std::string_view name);

// Gives less than `length` at the end of the file.
Result<std::string> read_at(int fd, off_t offset, std::size_t length);

class LogDirectory {
 public:
  // With a mode, each makes the directory if it is missing. Links are followed only as far as
  // /var/log or, for a path elsewhere, as far as its parent.
  static Result<LogDirectory> open(const std::string& path, std::optional<mode_t> make = {});
  Result<LogDirectory> child(const std::string& name, std::optional<mode_t> make = {}) const;

  const std::string& path() const { return path_; }
  bool is_in_memory() const;
  Result<std::vector<std::string>> list() const;

  Result<Fd> open_file(const std::string& name, int flags) const;
  // For reading and appending. It fails if the name is taken.
  Result<Fd> create_file(const std::string& name) const;
  Result<> make_link(const std::string& name, const std::string& target) const;
  std::string read_link(const std::string& name) const;  // Empty if it is not a link.
  Result<> rename(const std::string& from, const std::string& to) const;
  // With all that is beneath it. A missing name is no error.
  Result<> remove(const std::string& name) const;

 private:
  LogDirectory(Fd fd, std::string path) : fd_(std::move(fd)), path_(std::move(path)) {}

  Fd fd_;
  std::string path_;
};

}  // namespace minion::executor
