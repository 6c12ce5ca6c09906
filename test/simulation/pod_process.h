// The shell round the real life cycle of one pod, as executor::PodWorker and StatusWriter are.
#pragma once

#include "executor/mesos/next_update.h"
#include "executor/pods/desired_pod.h"
#include "executor/pods/lifecycle/steps.h"
#include "executor/pods/status/pending_writes.h"
#include "host.h"

namespace minion::simulation {

// Docker as the executor last saw it.
struct DockerView {
  bool ready = false;
  std::map<kube::Uid, std::vector<Container>> containers;
};

class PodProcess {
 public:
  struct Site {
    Cluster& cluster;
    Host& host;
    const DockerView& view;
    std::function<void(const kube::Uid&)> refresh_view;
    Callback on_progress;
  };

  PodProcess(const Site& site, executor::DesiredPod desired);

  void assign(executor::DesiredPod desired);
  void sync_soon() { next_sync_.after(0s); }

  const executor::DesiredPod& desired() const { return desired_; }
  const kube::PodStatus& status() const { return status_; }
  const executor::PodProgress& progress() const { return progress_; }
  bool has_files() const { return !files_removed_; }

 private:
  using Write = executor::PendingWrites::Write;

  void take_in_assignment();
  void sync();
  void carry_out(const executor::Steps& steps);
  Callback then_look(Callback first);
  void write();

  const Site& site_;
  World& world_;
  executor::DesiredPod desired_;
  const kube::Uid uid_;
  std::optional<executor::StopRequest> stop_request_;
  kube::PodStatus status_;
  bool status_is_final_ = false;
  bool files_removed_ = false;
  executor::PodProgress progress_;
  bool starting_ = false;
  std::map<ContainerId, WallTime> stopping_;
  std::set<ContainerId> removing_;

  bool writing_ = false;
  executor::PendingWrites::Wanted wanted_;
  executor::PendingWrites writes_;

  Life life_;
  Life start_;
  Alarm next_sync_;
};

}  // namespace minion::simulation
