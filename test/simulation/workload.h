// People, and the controllers of Kubernetes: a ReplicaSet, a DaemonSet, and the collector of pods
// whose Node has gone.
#pragma once

#include "cluster.h"

namespace minion::simulation {

class Workload {
 public:
  explicit Workload(Cluster& cluster);

  // Scales, or makes, resizes or deletes a pod, or changes the memory that one uses.
  void act();
  // Whether the controllers have nothing left to do.
  bool is_idle() const { return idle_; }

 private:
  void change_a_pods_size();
  void control();
  void control_replicas();
  void control_daemons();
  void collect_garbage();
  std::vector<PodPointer> pods_called(std::string_view prefix) const;
  void create(std::string_view prefix, Pod pod);

  World& world_;
  ApiServer& api_;
  const std::vector<std::unique_ptr<Host>>& hosts_;
  std::size_t replicas_ = 3;
  bool has_daemons_;
  bool changes_sizes_;
  bool idle_ = false;
  std::map<std::string, TimePoint> missing_nodes_;
};

}  // namespace minion::simulation
