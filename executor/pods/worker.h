// Carries out one pod's assignment: asks executor/lifecycle what to do, and does it.
//
// A pod that ends goes through these in order, and a new executor may pick up at any of them:
//   containers stop -> final status -> containers and files removed -> object deleted -> settled
#pragma once

#include <map>

#include "executor/api/pod_record.h"
#include "executor/pods/assignment.h"
#include "executor/pods/last_words.h"
#include "executor/pods/starter.h"
#include "executor/pods/stopper.h"
#include "executor/pods/volume_refresher.h"
#include "executor/tasks/next_update.h"

namespace minion::executor {

class PodWorker {
 public:
  // `on_progress` is called whenever progress(), has_files(), needs_inputs() or task_without_port()
  // has changed.
  PodWorker(const PodSite& site, Assignment assignment, Callback on_progress);

  // Once told to stop, it takes no assignment that says otherwise.
  void assign(Assignment assignment);
  void look_soon();

  // Fails the pod before anything of it has run.
  void reject(const std::string& reason, const std::string& message);

  const Assignment& assignment() const { return assignment_; }
  const kube::PodStatus& status() const { return status_; }
  const PodProgress& progress() const { return progress_; }
  bool has_files() const { return !files_removed_; }
  bool needs_inputs() const { return config_.has_value(); }
  const mesos::TaskId& task_without_port() const { return without_port_; }
  std::string obstacle() const { return refusal_.empty() ? setbacks_.summary() : refusal_; }

 private:
  void look();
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
  Task<Starter::Attempt<>> confirm_inputs();
  Task<> remove(ContainerId id);
  Task<> evict_when_overfull();
  Task<> remove_files();
  Task<> pause_after(std::string action, Error failure);

  const PodSite& site_;
  Assignment assignment_;
  PodPointer pod_;  // The assignment's, with the resources that it was admitted with.
  Callback on_progress_;
  std::string refusal_;
  StringMap ephemeral_refusals_;
  std::optional<Halt> halt_;
  std::optional<Halt> eviction_;
  kube::PodStatus status_;
  bool status_is_final_ = false;
  bool files_removed_ = false;
  PodProgress progress_;
  Setbacks setbacks_;
  int port_refusals_ = 0;
  mesos::TaskId without_port_;
  log::Trouble trouble_;

  PodVolumes volumes_;
  Starter starter_{site_, volumes_};
  Journal journal_;
  Monitors monitors_;
  Stopper stopper_{site_, [this] { look_soon(); }};
  LastWords last_words_{site_, volumes_, [this] { look_soon(); }};
  std::shared_ptr<const kube::Uid> debugging_;  // Held while it has the site's ephemeral container.
  std::optional<PodRecord> record_;
  Timer next_look_;
  std::optional<VolumeRefresher> refresher_;
  std::optional<ConfigStore::Hold> config_;
  Job starting_;
  Job measuring_;
  Job removing_files_;
  std::map<ContainerId, Job> removing_;
};

}  // namespace minion::executor
