// The volumes of one pod that the node does not make itself: paths of the host's, claims, and
// inline CSI and NFS volumes. Any of them may be on a file system that has stopped answering.
#pragma once

#include "executor/volumes/manager/volume_manager.h"
#include "executor/volumes/pod_lock.h"

namespace minion::executor {

bool is_external(const kube::Volume& volume);

class ExternalVolumes {
 public:
  struct Found {
    std::string path;
    std::string claim;       // Empty unless it is a claim's.
    std::string mount_name;  // What the VolumeManager knows it by. Empty unless that mounts it.
    std::optional<kube::HostPathVolume> host_path;  // What must be at the path otherwise.
    bool is_local = false;
    bool is_block = false;
    bool read_only = false;
    // As on a kubelet, what may be somebody else's too is never given the pod's SELinux label.
    bool takes_selinux_label = false;
    bool awaits_fs_group =
        false;  // It is given to that for each sandbox, and not for each container.
  };

  // `api` is null on a node that has no API server.
  ExternalVolumes(const PodLock& lock, VolumeManager& manager, ApiInputs* api)
      : lock_(lock), manager_(manager), api_(api) {}

  // Finds out what the volume is, and has its mount begun. It does nothing the second time.
  Task<Result<>> look_up(PodPointer pod, const kube::Volume& volume);
  // Null until that has succeeded.
  const Found* find(const std::string& volume) const;

  // These two need look_up(). The second is for each start of a container, which must never get the
  // bare directory in place of a mount.
  Task<Result<>> set_up(PodPointer pod, const kube::Volume& volume);
  Task<Result<>> check(PodPointer pod, const kube::Volume& volume);

 private:
  Result<Found> locate(const PodPointer& pod, MountRequest request);
  Task<Result<>> set_up_mount(PodPointer pod, Found& found);
  Task<Result<>> apply_fs_group(PodPointer pod, const Found& found);
  Task<Result<>> report_if_slow(PodPointer pod, std::string path, Task<Result<>> work);
  Task<> report_delay(PodPointer pod, std::string path);

  const PodLock& lock_;
  VolumeManager& manager_;
  ApiInputs* api_;
  std::map<std::string, Found> found_;  // By the volume's name in the pod.
};

}  // namespace minion::executor
