#include "executor/runtime/docker/storage.h"

#include "common/base/mountinfo.h"

namespace minion::executor::docker {
namespace {

// Docker's name for its storage when containerd keeps the images, as it does from Docker 29. The
// layers are then in containerd's directory, which Docker's API does not give.
constexpr std::string_view kContainerdSnapshotter = "overlayfs";

}  // namespace

std::string upper_dir_of_root(std::string_view mountinfo) {
  constexpr std::string_view kOption = "upperdir=";
  for (const MountEntry& mount : parse_mountinfo(mountinfo)) {
    if (mount.mount_point != "/") continue;
    for (const std::string& option : mount.options) {
      if (option.starts_with("upperdir=/")) return option.substr(kOption.size());
    }
  }
  return "";
}

std::vector<std::string> DockerStorage::directories() const {
  if (engine_.info.root_dir.empty()) return {};
  if (engine_.info.storage_driver != kContainerdSnapshotter) return {engine_.info.root_dir};
  for (const auto& [pod, containers] : engine_.cache.index().pods()) {
    if (!snapshots_dir_.empty()) break;
    // It is SNAPSHOTS/NUMBER/fs.
    const std::string layer = files_of(containers.front().id).writable_layer;
    if (!layer.empty()) snapshots_dir_ = parent_path(parent_path(layer));
  }
  if (snapshots_dir_.empty()) return {engine_.info.root_dir};
  return {engine_.info.root_dir, snapshots_dir_};
}

ContainerFiles DockerStorage::files_of(const ContainerId& id) const {
  const ContainerRecord* record = engine_.cache.find(id);
  if (record == nullptr) return {};
  ContainerFiles files = record->files;
  files.log = fmt::format("{}/containers/{}/local-logs", engine_.info.root_dir, id);
  if (engine_.info.storage_driver == kContainerdSnapshotter && engine_.holds(id, record->pid)) {
    files.writable_layer =
        upper_dir_of_root(read_file(fmt::format("/proc/{}/mountinfo", record->pid)).value_or(""));
  }
  return files;
}

}  // namespace minion::executor::docker
