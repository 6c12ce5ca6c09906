// What the core asks the shell to do. The shell repeats a write until it is made or refused.
#pragma once

#include <variant>

#include "common/mesos/scheduler_api.h"
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {

namespace action {

// Asks for the next poll of the master to list the executors. Answered by Core::master_polled().
struct ListExecutors {};

// Binds the pod to the node, with the annotations. Answered by Core::bind_ended().
struct Bind {
  PodPointer pod;
  mesos::TaskId task;
  std::string node;
  StringMap annotations;
};

// Reads the pod from the API server, since the watch may lag. Answered by Core::pod_read().
struct ReadPod {
  PodPointer pod;
};

// The write is dropped if the pod has changed since this version of it.
struct SetConditionFalse {
  PodPointer pod;
  std::string type;
  std::string reason;
  std::string message;
};

// Sets status.nominatedNodeName, or clears it if `node` is empty.
struct Nominate {
  PodPointer pod;
  std::string node;
};

// The shell logs this, and records it as an Event if the subject has a UID.
struct RecordEvent {
  std::string kind;  // "Pod", "Node", "Agent"
  kube::Meta subject;
  bool warning = true;
  std::string reason;
  std::string message;
};

// The shell tries this only once. Answered by Core::eviction_ended().
struct Evict {
  PodPointer pod;
  RecordEvent event;  // For when it has been made, by which time the pod may be gone.

  struct Preemption {
    std::string message;  // Of the pod's DisruptionTarget condition.
    bool has_budget = false;
  };
  std::optional<Preemption> preemption;
};

// A write on behalf of that pod, such as one of its Preparation. Answered by Core::patch_ended().
struct Patch {
  kube::Uid pod;
  Write write;
};

// The reason of a pod whose task has ended through no fault of the pod's.
constexpr const char* kMesosTaskLost = "MesosTaskLost";

struct FailPod {
  PodPointer pod;
  std::string reason;
  std::string message;
};

// Deletes the pod with no grace period, because none of its containers runs.
struct DeletePod {
  PodPointer pod;
};

}  // namespace action

using Action =
    std::variant<mesos::SchedulerCall, action::ListExecutors, action::Bind, action::ReadPod,
                 action::SetConditionFalse, action::Nominate, action::Evict, action::Patch,
                 action::FailPod, action::DeletePod, action::RecordEvent>;

}  // namespace minion::scheduler
