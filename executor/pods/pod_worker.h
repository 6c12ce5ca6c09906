// Carries out one pod's assignment: asks executor/lifecycle what to do, and does it.
//
// A pod that ends goes through these in order, and a new executor may pick up at any of them:
//   containers stop -> final status -> containers and files removed -> object deleted -> settled
#pragma once

#include <map>

#include "executor/mesos/next_update.h"
#include "executor/pods/containers/starter.h"
#include "executor/pods/containers/stopper.h"
#include "executor/pods/containers/termination_messages.h"
#include "executor/pods/desired_pod.h"
#include "executor/pods/status/status_writer.h"
#include "executor/volumes/refresher.h"

namespace minion::executor {

class PodWorker {
 public:
  // `on_progress` is called whenever progress(), has_files(), needs_inputs() or task_without_port()
  // has changed.
  PodWorker(const NodeContext& node, DesiredPod desired, Callback on_progress);

  // Once told to stop, it takes no assignment that says otherwise.
  void assign(DesiredPod desired);
  void sync_soon();

  // Fails the pod before anything of it has run.
  void reject(const std::string& reason, const std::string& message);

  const DesiredPod& desired() const { return desired_; }
  const kube::PodStatus& status() const { return status_; }
  const PodProgress& progress() const { return progress_; }
  bool has_files() const { return !files_removed_; }
  bool needs_inputs() const { return config_.has_value(); }
  const mesos::TaskId& task_without_port() const { return without_port_; }
  std::string failed_start() const { return refusal_.empty() ? setbacks_.summary() : refusal_; }

 private:
  void sync();
  void take_in_assignment();
  void find_refusals(const kube::Pod& pod);
  void keep_inputs();
  void inputs_changed();
  void adopt_status(kube::PodStatus status);
  void carry_out(const Steps& steps, const PodFacts& facts);
  void monitor(const Steps& steps, const PodFacts& facts);
  std::size_t ephemeral_allowance() const;
  PodContext context() const;

  Task<> start(Steps::Start step);
  Task<ContainerStarter::Attempt<>> confirm_inputs();
  Task<> remove(ContainerId id);
  Task<> evict_when_overfull();
  Task<> remove_files();
  Task<> pause_after(std::string action, Error failure);

  const NodeContext& node_;
  DesiredPod desired_;
  PodPointer pod_;  // The assignment's, with the resources that it was admitted with.
  Callback on_progress_;
  std::string refusal_;
  StringMap ephemeral_refusals_;
  std::optional<StopRequest> stop_request_;
  std::optional<StopRequest> eviction_;
  kube::PodStatus status_;
  bool status_is_final_ = false;
  bool files_removed_ = false;
  PodProgress progress_;
  StartBackoff setbacks_;
  int port_refusals_ = 0;
  mesos::TaskId without_port_;
  log::Trouble trouble_;

  PodVolumes volumes_;
  ContainerStarter starter_{node_, volumes_};
  Journal journal_;
  Probers monitors_;
  ContainerStopper stopper_{node_, [this] { sync_soon(); }};
  TerminationMessages last_words_{node_, volumes_, [this] { sync_soon(); }};
  std::shared_ptr<const kube::Uid> debugging_;  // Held while it has the site's ephemeral container.
  std::optional<StatusWriter> record_;
  Timer next_sync_;
  std::optional<VolumeRefresher> refresher_;
  std::optional<ConfigStore::Hold> config_;
  Job starting_;
  Job measuring_;
  Job removing_files_;
  std::map<ContainerId, Job> removing_;
};

}  // namespace minion::executor
