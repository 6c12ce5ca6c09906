// Creates and starts a pod's sandbox and containers, one at a time, and backs off after failures.
#pragma once

#include "executor/pods/config/pod_inputs.h"
#include "executor/pods/containers/start_backoff.h"
#include "executor/pods/lifecycle/history.h"
#include "executor/pods/lifecycle/steps.h"
#include "executor/pods/node_context.h"
#include "executor/volumes/pod_volumes.h"

namespace minion::executor {

class ContainerStarter {
 public:
  struct Handlers {
    std::function<PodContext()> context;  // Returns the pod as it is now.
    // A container has been created from that version of the pod, which may no longer be current.
    std::function<void(const kube::Pod&)> created;
    Callback changed;          // A start has ended, or one may now begin.
    Callback gave_up_on_port;  // task_without_port() has been set.
  };

  // The references must outlive it. `desired` is the worker's own, and so is always current.
  ContainerStarter(const NodeContext& node, const DesiredPod& desired, PodVolumes& volumes,
                   PodInputs& inputs, Handlers handlers);

  // Call it at each sync. It begins the start that is due, unless one is under way.
  void carry_out(const Steps& steps, const PodHistory& history);
  // Gives up the start that is under way, unless the runtime is already starting its container.
  void cancel();
  // While this is true, a container that looks as if it was only created may in fact be running.
  bool awaits_runtime() const { return awaits_runtime_; }

  StartBackoff& backoff() { return backoff_; }
  const StartBackoff& backoff() const { return backoff_; }

  // The task under which the pod cannot start, because a host port that was chosen for it is taken.
  const mesos::TaskId& task_without_port() const { return task_without_port_; }

 private:
  Task<> start(Steps::Start step);
  Task<StartResult<>> run_sandbox(ContainerIdentity identity);
  Task<SandboxResult> attach(SandboxConfig config, PodPointer pod);
  Task<StartResult<>> run_container(Steps::Start step);
  Task<> release_start_mounts(ContainerIdentity identity);
  void note_outcome(const ContainerIdentity& identity, const StartResult<>& outcome);
  bool was_chosen_by_scheduler(int host_port) const;

  const NodeContext& node_;
  const DesiredPod& desired_;
  PodVolumes& volumes_;
  PodInputs& inputs_;
  Handlers handlers_;
  StartBackoff backoff_;
  bool awaits_runtime_ = false;
  int port_failures_ = 0;
  mesos::TaskId task_without_port_;
  Job starting_;
};

}  // namespace minion::executor
