// What a node stores of one pod's mount of a CSI or NFS volume.
#pragma once

#include "common/kube/events.h"
#include "executor/instance/instance.h"

namespace minion::executor {

// On disk, and shared by the minions that hand a node down to each other. No sandbox holds it.
std::string storage_dir_of(const Instance& instance);

// All that it takes to undo a mount without the pod or the API server. It is on disk from before
// the first step of the mount until after the last of the unmount, and holds nothing secret.
struct MountRecord {
  std::string pod_namespace;
  std::string pod_name;
  kube::Uid pod;
  std::string name;    // Of the PersistentVolume, or of an inline volume in its pod.
  std::string driver;  // Empty for NFS.
  std::string handle;
  bool is_inline = false;
  bool is_block = false;
  bool is_attached = false;
  bool is_staged = false;

  bool is_nfs() const { return driver.empty(); }
  kube::ObjectReference pod_reference() const {
    return {"Pod", {.ns = pod_namespace, .name = pod_name, .uid = pod}};
  }
  // The same for all pods that share the volume. It is the name that volumesInUse has.
  std::string volume_id() const;
  // As a driver knows them. They are where a kubelet has them, since some drivers read the pod's
  // UID out of the path.
  std::string target_path() const;
  std::string staging_path() const;  // Empty if it is not staged.

  bool operator==(const MountRecord&) const = default;
};

// It waits for the disk, so that the record outlasts a power cut as the driver's own state does.
Result<> write_mount_record(const std::string& storage_dir, const MountRecord& record);
Result<> remove_mount_record(const std::string& storage_dir, const MountRecord& record);
// One that cannot be read is logged, and left as it is.
std::vector<MountRecord> read_mount_records(const std::string& storage_dir);

// Of a mount that is complete. It lasts only as long as the minion, since the drivers' containers
// end with that, so the next minion has each volume mounted again.
struct MountState {
  bool is_mount_point = true;  // A driver may also just write files there, or make a link.
  bool takes_fs_group = false;
  bool takes_selinux_label = false;
  bool is_republished = false;
};

void save_mount_state(const Instance& instance, const MountRecord& record, MountState state);
std::optional<MountState> load_mount_state(const Instance& instance, const MountRecord& record);
void remove_mount_state(const Instance& instance, const MountRecord& record);

}  // namespace minion::executor
