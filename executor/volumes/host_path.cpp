#include "executor/volumes/host_path.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion::executor {

Result<> prepare_host_path(const kube::HostPathVolume& volume) {
  const std::string& type = volume.type;
  // It would be looked for, and perhaps made, in the executor's own working directory.
  if (!volume.path.starts_with('/')) {
    return fail("hostPath \"{}\" is not an absolute path", printable(volume.path));
  }
  if (!path_exists(volume.path)) {
    if (type.empty() || type == "DirectoryOrCreate") return make_directories(volume.path);
    if (type == "FileOrCreate") {
      const auto file = open_file(volume.path, O_WRONLY | O_CREAT, 0644);
      if (!file) return fail(file.error());
    }
  }
  if (type.empty()) return {};
  using Kind = std::pair<mode_t, std::string_view>;
  const auto [wanted, noun] = type.starts_with("Directory") ? Kind(S_IFDIR, "directory")
                              : type.starts_with("File")    ? Kind(S_IFREG, "file")
                              : type == "Socket"            ? Kind(S_IFSOCK, "socket file")
                              : type == "CharDevice"        ? Kind(S_IFCHR, "character device")
                                                            : Kind(S_IFBLK, "block device");
  struct stat info {};
  if (::stat(volume.path.c_str(), &info) == 0 && (info.st_mode & S_IFMT) == wanted) return {};
  return fail("hostPath type check failed: {} is not a {}", volume.path, noun);
}

}  // namespace minion::executor
