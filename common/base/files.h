// Descriptors and whole files. Errors name the path, and carry the errno.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/result.h"
#include "common/base/units.h"

namespace minion {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

// Adds O_CLOEXEC to the flags.
Result<Fd> open_file(const std::string& path, int flags, mode_t mode = 0);
Result<> write_all(int fd, std::string_view bytes);

// Refuses a file larger than the limit without reading the rest of it.
Result<std::string> read_file(const std::string& path, Bytes limit = mebibytes(16));

// Readers see the old file or the new one, whenever the process is killed. It does not wait for
// the disk, so a file written just before a power cut may be empty afterwards.
Result<> replace_file(const std::string& path, std::string_view bytes, mode_t mode = 0600);

// Gives the last directory exactly `mode` if it has to be made, and any missing parents 0755.
Result<> make_directories(const std::string& path, mode_t mode = 0755);

// Sorted names, without "." and "..".
Result<std::vector<std::string>> list_directory(const std::string& path);

// Follows no link and enters no other mount. A missing path is no error.
Result<> remove_tree(const std::string& path);

// Absolute, and with no symbolic link. The path must exist.
Result<std::string> real_path(const std::string& path);

bool path_exists(const std::string& path);
std::string parent_path(std::string_view path);
std::string base_name(std::string_view path);

// `path` itself if it is absolute, else `path` under `base`, which defaults to the working
// directory.
std::string absolute_path(const std::string& path, const std::string& base = "");

}  // namespace minion
