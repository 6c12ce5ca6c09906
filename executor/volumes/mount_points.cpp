#include "executor/volumes/mount_points.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "common/base/files.h"
#include "common/base/strings.h"
#include "executor/volumes/atomic_dir.h"

namespace minion::executor {
namespace {

// Those in a secret volume take memory that is charged to the executor.
constexpr std::ptrdiff_t kMostMountPointNames = 1024;

// The runtime adds this mount by itself.
constexpr const char* kHostnameFile = "/etc/hostname";

bool mounts_directory(const Mount& mount) {
  struct stat info {};
  return ::stat(mount.host_path.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
}

using MountsByPath = std::map<std::string, Mount, std::less<>>;

const Mount* nearest_outer_mount(const MountsByPath& mounts, std::string_view path) {
  for (;;) {
    const std::size_t slash = path.rfind('/');
    if (slash == std::string_view::npos) return nullptr;
    path = path.substr(0, slash);
    if (const auto found = mounts.find(path); found != mounts.end()) return &found->second;
  }
}

}  // namespace

std::vector<Mount> uncovered_mounts(const std::vector<Mount>& mounts) {
  MountsByPath seen;
  for (const Mount& mount : mounts) {
    const auto [entry, is_new] = seen.emplace(mount.container_path, mount);
    if (!is_new && (mounts_directory(mount) || !mounts_directory(entry->second))) {
      entry->second = mount;
    }
  }
  std::vector<Mount> uncovered;
  for (auto& entry : seen) uncovered.push_back(std::move(entry.second));
  return uncovered;
}

Result<> make_nested_mount_points(const std::vector<Mount>& mounts,
                                  const std::set<std::string>& atomic_dirs) {
  MountsByPath by_path;
  for (const Mount& mount : mounts) by_path.emplace(mount.container_path, mount);
  by_path.emplace(kHostnameFile, Mount{.container_path = kHostnameFile});

  std::ptrdiff_t names = 0;
  for (const auto& [path, inner] : by_path) {
    const Mount* outer = nearest_outer_mount(by_path, path);
    if (outer == nullptr || !atomic_dirs.contains(outer->host_path)) continue;
    const std::string point = path.substr(outer->container_path.size() + 1);
    names += std::count(point.begin(), point.end(), '/') + 1;
    const Result<> made =
        names > kMostMountPointNames
            ? fail("the paths of such mounts have more than {} names in all", kMostMountPointNames)
            : make_mount_point_in_atomic_dir(outer->host_path, point, mounts_directory(inner));
    if (!made) {
      return fail(made.error(), "cannot mount \"{}\" inside the read-only \"{}\"", printable(path),
                  printable(outer->container_path));
    }
  }
  return {};
}

}  // namespace minion::executor
