// What the core asks the shell to do. The shell repeats a write until it is made or refused.
#pragma once

#include <variant>

#include "common/mesos/scheduler_api.h"
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {

namespace action {

// Answered by Core::master_polled(), with executors.
struct ListExecutors {};

// Makes the pod bound to the node and carry the annotations. Answered by Core::bind_ended().
struct Bind {
  PodPointer pod;
  mesos::TaskId task;
  std::string node;
  StringMap annotations;
};

// Asks the API server itself, past the watch. Answered by Core::pod_read().
struct ReadPod {
  PodPointer pod;
};

// Makes a condition false, unless the pod has changed since it was as given here.
struct SetConditionFalse {
  PodPointer pod;
  std::string type;
  std::string reason;
  std::string message;
};

// Sets status.nominatedNodeName, or with no node clears it.
struct Nominate {
  PodPointer pod;
  std::string node;
};

// Tried once. Answered by Core::eviction_ended().
struct Evict {
  PodPointer pod;
};

// A step of that pod's Preparation. Answered by Core::patch_ended().
struct Patch {
  kube::Uid pod;
  Write write;
};

struct FailPod {
  PodPointer pod;
  std::string reason;
  std::string message;
};

// At once: nothing of it runs.
struct DeletePod {
  PodPointer pod;
};

// For the log, and as an event on the subject if it has a UID.
struct RecordEvent {
  std::string kind;  // "Pod", "Node", "Agent"
  kube::Meta subject;
  bool warning = true;
  std::string reason;
  std::string message;
};

}  // namespace action

using Action =
    std::variant<mesos::SchedulerCall, action::ListExecutors, action::Bind, action::ReadPod,
                 action::SetConditionFalse, action::Nominate, action::Evict, action::Patch,
                 action::FailPod, action::DeletePod, action::RecordEvent>;

}  // namespace minion::scheduler
