#include "executor/images/file_times.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

namespace minion::executor::images {

std::optional<WallTime> modified_time(const std::string& path) {
  struct stat info {};
  if (::stat(path.c_str(), &info) != 0) return std::nullopt;
  return WallTime(info.st_mtim.tv_sec * 1s + info.st_mtim.tv_nsec * 1ns);
}

void set_modified_time(const std::string& path, WallTime time) {
  const Duration since_epoch = time.time_since_epoch();
  const timespec spec{since_epoch / 1s, (since_epoch % 1s).count()};
  ::utimensat(AT_FDCWD, path.c_str(), std::array{spec, spec}.data(), 0);
}

}  // namespace minion::executor::images
