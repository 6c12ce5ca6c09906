// The shell round the real life cycle of one pod, as executor::PodWorker and PodRecord are.
#pragma once

#include "executor/api/pod_writes.h"
#include "executor/lifecycle/steps.h"
#include "executor/pods/assignment.h"
#include "executor/tasks/next_update.h"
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

  PodProcess(const Site& site, executor::Assignment assignment);

  void assign(executor::Assignment assignment);
  void look_soon() { next_look_.after(0s); }

  const executor::Assignment& assignment() const { return assignment_; }
  const kube::PodStatus& status() const { return status_; }
  const executor::PodProgress& progress() const { return progress_; }
  bool has_files() const { return !files_removed_; }

 private:
  using Write = executor::PodWrites::Write;

  void take_in_assignment();
  void look();
  void carry_out(const executor::Steps& steps);
  Callback then_look(Callback first);
  void write();

  const Site& site_;
  World& world_;
  executor::Assignment assignment_;
  const kube::Uid uid_;
  std::optional<executor::Halt> halt_;
  kube::PodStatus status_;
  bool status_is_final_ = false;
  bool files_removed_ = false;
  executor::PodProgress progress_;
  bool starting_ = false;
  std::map<ContainerId, WallTime> stopping_;
  std::set<ContainerId> removing_;

  bool writing_ = false;
  executor::PodWrites::Wanted wanted_;
  executor::PodWrites writes_;

  Life life_;
  Life start_;
  Alarm next_look_;
};

}  // namespace minion::simulation
