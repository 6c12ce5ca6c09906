// Looks after one pod's volumes over time: keeps them current while the pod runs, and
// removes them when it has ended.
#pragma once

#include "executor/volumes/refresher.h"

namespace minion::executor {

class PodFiles {
 public:
  struct Handlers {
    std::function<PodContext()> context;  // Returns the pod as it is now.
    Callback removal_ended;               // Whether or not it succeeded.
  };

  PodFiles(const NodeContext& node, VolumeManager& manager, const kube::Meta& pod,
           Handlers handlers);

  PodVolumes& volumes() { return volumes_; }
  const PodVolumes& volumes() const { return volumes_; }

  // Begins to refresh the volumes, unless it is doing so already.
  void maintain();
  // Says that something which the volumes show has changed.
  void outdate();
  void stop_refreshing() { refresher_.reset(); }

  // Begins to remove that much, unless it is gone or a removal is under way.
  void remove(Removal removal);
  Removal removed() const { return removed_; }
  // Whether remove() has been called, and all that it asked for is gone.
  bool cleared() const { return removed_ != Removal::kNothing && removed_ >= wanted_; }

 private:
  Task<> tear_down(Removal removal);

  const NodeContext& node_;
  std::string pod_key_;
  Handlers handlers_;
  PodVolumes volumes_;
  std::optional<VolumeRefresher> refresher_;
  Removal wanted_ = Removal::kNothing;
  Removal removed_ = Removal::kNothing;
  log::ThrottledWarning warning_;
  Job removing_;
};

}  // namespace minion::executor
