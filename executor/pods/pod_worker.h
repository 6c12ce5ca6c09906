// Brings one pod to its desired state. Each sync gathers the facts, asks lifecycle/ for the pod's
// status and next steps, and hands each step to the part whose job it is.
//
// A pod that ends goes through these in order, and a new executor may pick up at any of them:
//   containers stop -> final status -> containers, files and mounts gone -> object deleted ->
//   settled
#pragma once

#include "executor/mesos/next_update.h"
#include "executor/pods/config/pod_inputs.h"
#include "executor/pods/containers/remover.h"
#include "executor/pods/containers/starter.h"
#include "executor/pods/containers/stopper.h"
#include "executor/pods/containers/termination_messages.h"
#include "executor/pods/status/status_tracker.h"
#include "executor/pods/unsupported_fields.h"
#include "executor/resources/resizer.h"
#include "executor/volumes/pod_files.h"

namespace minion::executor {

class PodWorker {
 public:
  // `on_progress` is called whenever progress(), has_files(), needs_inputs(), task_without_port()
  // or the state of a resize has changed.
  PodWorker(const NodeContext& node, VolumeManager& volume_manager, DesiredPod desired,
            Callback on_progress);

  // Once a pod has been told to stop, a desired state without a stop is ignored.
  void set_desired(DesiredPod desired);
  void sync_soon();
  // One of its CSI or NFS volumes has been mounted or unmounted, or fails in a new way.
  void mounts_changed();

  // Fails the pod before anything of it has run.
  void reject(const std::string& reason, const std::string& message);
  // Fails the pod, and then frees all that it has on disk, its logs included.
  void evict(StopRequest why);
  bool is_evicted() const { return eviction_.has_value(); }

  const DesiredPod& desired() const { return desired_; }
  const kube::PodStatus& status() const { return status_.current(); }
  const PodProgress& progress() const { return progress_; }
  bool has_files() const { return !files_.cleared(); }
  bool has_directory() const { return files_.removed() != Removal::kEverything; }
  const PodResizer& resizer() const { return resizer_; }
  const PodVolumes& volumes() const { return files_.volumes(); }
  const ProbeCounts& probe_counts() const { return probers_.counts(); }
  bool needs_inputs() const { return inputs_.held(); }
  const mesos::TaskId& task_without_port() const { return starter_.task_without_port(); }
  // Whether a new executor would now run a hook or send a signal for the second time.
  bool is_in_hook_or_stop() const {
    return stopper_.is_stopping() || probers_.any_post_start_runs();
  }
  // Why a container of the pod does not start, or an empty string.
  std::string start_problem() const;

 private:
  void apply_desired();
  void hold_or_release_inputs();
  void inputs_changed();

  void sync();
  PodFacts gather_facts(const kube::PodStatus& known, std::vector<Container> containers) const;
  void carry_out(const Steps& steps, const PodFacts& facts);
  void schedule_next_sync(const Steps& steps, WallTime now);

  // The desired pod, with its allocated resources.
  const PodPointer& pod() const { return resizer_.pod(); }
  PodContext context() const;
  Callback syncing() {
    return [this] { sync_soon(); };
  }

  const NodeContext& node_;
  const VolumeManager& volume_manager_;
  DesiredPod desired_;
  Callback on_progress_;
  std::optional<StopRequest> stop_request_;
  std::optional<StopRequest> eviction_;
  PodProgress progress_;
  Timer next_sync_;

  // Each part may use those above it.
  Journal journal_;
  PodResizer resizer_;
  UnsupportedFields unsupported_;
  StatusTracker status_;
  PodInputs inputs_;
  PodFiles files_;
  TerminationMessages termination_messages_;
  PodProbers probers_;
  ContainerStarter starter_;
  ContainerStopper stopper_;
  ContainerRemover remover_;
};

}  // namespace minion::executor
