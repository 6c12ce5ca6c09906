// A node's pods. It gathers what the sources say about each, and keeps one worker for each pod
// that has a desired state.
#pragma once

#include <map>
#include <set>

#include "executor/mesos/task_store.h"
#include "executor/pods/directory_index.h"
#include "executor/pods/pod_worker.h"
#include "executor/pods/static_pod_source.h"
#include "executor/pods/stop_order.h"
#include "executor/resources/holdings.h"
#include "executor/volumes/migration.h"

namespace minion::executor {

class PodManager {
 public:
  using Workers = std::map<kube::Uid, PodWorker>;

  // `task_store` is null without Mesos. `on_progress` asks for another sync().
  PodManager(NodeContext node, std::string node_name, const StaticPodSource& static_source,
             TaskStore* task_store, std::string hosts_kubelet_dir, Callback on_progress);

  void sync(const NodeState& node_state);
  void containers_changed(const kube::Uid& pod);
  void runtime_changed();

  // Removes the containers, logs and files of the pods that have finished, to free the disk.
  // It waits for that for 10 s at most.
  Task<> reclaim_logs();

  void evict(const kube::Uid& pod, StopRequest why) { workers_.at(pod).evict(std::move(why)); }

  // A minion on trial may be wrong, and going back cannot undo harm to a pod. So it only notes what
  // it would do, and that ends its trial. `harm` completes "it would ...".
  void withhold(std::string harm) { withheld_ = std::move(harm); }
  const std::string& withheld() const { return withheld_; }

  const NodeContext& node() const { return node_; }
  const VolumeManager& volume_manager() const { return volume_manager_; }
  const Workers& workers() const { return workers_; }
  const PodWorker* find(const kube::Uid& pod) const;
  // Whether any pod has a directory on disk or a mount, with or without a worker. It reads the
  // disk.
  bool has_directories() const;

 private:
  struct StaticPod {
    std::shared_ptr<const static_pods::Manifest> manifest;
    PodPointer pod;
    bool uncounted = false;
  };

  void name_needed_pods();
  void follow_manifests();
  void repair_task_records();
  std::map<kube::Uid, PodSources> gather() const;
  std::optional<Room> room_for(const DesiredPod& desired, const Holdings& holdings,
                               const NodeState& node_state) const;
  bool spares_on_trial(const PodSources& sources, const DesiredPod& desired,
                       const NodeState& node_state);
  void apply(const kube::Uid& uid, std::optional<DesiredPod> desired);
  void admit(const DesiredPod& newcomer, Pressure pressure);
  DriverDemand driver_demand() const;
  void sync_mounts(const NodeState& node_state);
  void drop_unused_inputs(const NodeState& node_state);
  void sync_mirror_pods(const NodeState& node_state);

  NodeContext node_;
  std::string node_name_;
  const StaticPodSource& static_source_;
  TaskStore* task_store_;
  Callback on_progress_;
  StaticPodSource::Manifests manifests_;  // What static_pods_ was made from.
  std::map<kube::Uid, StaticPod> static_pods_;
  std::set<kube::Uid> inherited_files_;  // Left by an earlier executor, and with no worker yet.
  std::string withheld_;
  DirectoryIndex directories_{node_.instance};
  Migration migration_{node_, on_progress_};
  StopOrder stop_order_;
  Timer next_review_of_stops_{node_.loop};
  VolumeManager volume_manager_;
  Workers workers_;
};

}  // namespace minion::executor
