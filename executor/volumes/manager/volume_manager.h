// A node's CSI and NFS volumes. Pods say which they want, and a worker for each volume does the
// rest. What an earlier executor or minion has mounted stays until its pod is known not to want it.
//
// A node that has no driver and no such volume pays nothing for this.
#pragma once

#include "executor/volumes/csi/csi_node.h"
#include "executor/volumes/manager/volume_worker.h"
#include "executor/volumes/removal.h"

namespace minion::executor {

class VolumeManager {
 public:
  struct Handlers {
    // One of the pod's mounts is complete or gone, or fails in a new way.
    std::function<void(const kube::Uid& pod)> pod_changed;
    Callback changed;  // keeps_drivers_busy() or is_at_rest() may have.
  };

  // `hosts_kubelet_dir` is csi::kKubeletDir, except in tests.
  VolumeManager(MountContext context, std::string hosts_kubelet_dir, Handlers handlers);

  const MountContext& context() const { return context_; }

  // Where the host has a hostPath of a driver's pod. From then on the node looks for drivers.
  Result<std::string> path_for_driver(const std::string& host_path);
  const std::string& kubelet_dir() const { return kubelet_dir_.root(); }

  // Begins to mount the volume, unless it is mounted, and gives where the host will have it.
  Result<std::string> want(MountRequest request);
  // In these, `name` is that of the request's volume.
  // Fails as soon as there is a problem to report. The manager goes on trying.
  Task<Result<MountState>> wait_until_mounted(kube::Uid pod, std::string name);
  // For a mount that has vanished or gone stale.
  void mount_again(const kube::Uid& pod, const std::string& name);
  Task<Result<Mounter::Usage>> usage(const kube::Uid& pod, const std::string& name) const;

  // Looks soon whether the pod's volumes need to be published again, or expanded.
  void maintain_soon(const kube::Uid& pod);
  // Begins to unmount the pod's volumes. An inline CSI volume stays for as long as an emptyDir
  // would, since its driver deletes its data.
  void release(const kube::Uid& pod, Removal removal);

  // Call it whenever the Node may have changed.
  void follow_node();
  // The node is going. Its CSINode stays as it is, which tells the scheduler that a new minion will
  // have those drivers.
  void shut_down();
  // Call it once the node has no pod left.
  void give_up_kubelet_dir() const;

  bool has_mounts() const { return !by_pod_.empty(); }
  bool has_mounts(const kube::Uid& pod) const { return by_pod_.contains(pod); }
  // A mount of each pod that has one which is not being unmounted.
  std::vector<MountRecord> holders() const;
  // Whether a CSI volume of the pod has yet to be released. `is_final` says that what has been kept
  // for the pod will stay.
  bool needs_driver(const kube::Uid& pod, bool is_final) const;
  // Whether a driver that is there has a volume to unmount, and has not failed at that for long.
  bool keeps_drivers_busy() const;
  // Whether every unmount has ended or keeps failing, and the Node shows which volumes are left.
  // Until it does, none can be detached.
  bool is_at_rest() const;

 private:
  using Goal = VolumeWorker::Goal;
  using PodMount = VolumeWorker::PodMount;

  struct PodVolumeSet {
    std::map<std::string, VolumeWorker*> workers;  // By the volume's name.
    // A pod may name any number of inline volumes, and each step may take a thread or a process.
    std::shared_ptr<Semaphore> permits = std::make_shared<Semaphore>(4);
  };

  Result<> open_kubelet_dir();
  void look_for_drivers();
  void drivers_changed();
  VolumeWorker& worker_for(const MountRecord& record);
  VolumeWorker* find_worker(const kube::Uid& pod, const std::string& name) const;
  std::vector<const PodMount*> mounts_of(const kube::Uid& pod) const;
  bool any_unmount(const std::function<bool(const PodMount&, Duration age)>& passes) const;
  void step_ended(const MountRecord& record, bool is_news);
  void take_stock();

  MountContext context_;
  Handlers handlers_;
  csi::KubeletDir kubelet_dir_;
  bool is_shutting_down_ = false;
  std::optional<csi::Registry> registry_;
  csi::Registry::Drivers drivers_;  // As they were at the last change.
  std::optional<csi::CsiNodeWriter> csi_node_;
  std::pair<std::string, bool> node_seen_;  // Its version, and whether it has our volumes in use.
  Condition stepped_;
  Timer next_stocktaking_;
  std::map<kube::Uid, PodVolumeSet> by_pod_;
  std::map<std::string, VolumeWorker> workers_;  // By MountRecord::volume_id().
};

}  // namespace minion::executor
