#include "executor/volumes/csi/targets.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "common/base/log.h"
#include "executor/instance/host_mounts.h"

namespace minion::executor::csi {

Result<> make_target_directory(const std::string& path) {
  return find_mount(path).and_then([&](const std::optional<MountEntry>& mount) {
    return mount ? Result<>() : make_directories(path, 0750);
  });
}

Result<MountState> examine_published(const std::string& path, const MountRecord& record) {
  const auto mount = find_mount(path);
  if (!mount) return fail(mount.error());
  if (*mount) {
    return MountState{.takes_selinux_label = std::ranges::count((*mount)->options, "seclabel") > 0};
  }
  struct stat info {};
  const bool exists = ::lstat(path.c_str(), &info) == 0;
  // A claim's data would go to the host's own disk, and be missing on the next node.
  if (!exists || !(record.is_inline || S_ISLNK(info.st_mode) || S_ISBLK(info.st_mode))) {
    return fail(
        "the driver {} says that it has published the volume, but the host has nothing mounted at "
        "{}; the driver's container must mount that folder with Bidirectional propagation",
        record.driver, path);
  }
  return MountState{.is_mount_point = false};
}

Result<> remove_target(const std::string& path, int parents) {
  // These calls look at the mount point, and not at what is mounted on it.
  if (::rmdir(path.c_str()) != 0 && (errno != ENOTDIR || ::unlink(path.c_str()) != 0)) {
    if (errno == EBUSY) return fail("it is still mounted at {}", path);
    if (errno == ENOTEMPTY) {
      log::warning("{} is no longer mounted, but has files; they are left there", path);
    } else if (errno != ENOENT) {
      return fail_errno("cannot remove {}", path);
    }
  }
  for (std::string above = parent_path(path); parents-- > 0; above = parent_path(above)) {
    ::rmdir(above.c_str());
  }
  return {};
}

}  // namespace minion::executor::csi
