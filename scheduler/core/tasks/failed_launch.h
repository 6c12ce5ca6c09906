// A launch during which Mesos destroyed the executor because it could not write its cgroup, and the
// annotation that records this on the pod.
#pragma once

#include "common/mesos/scheduler_api.h"
#include "scheduler/model/pod.h"

namespace minion::scheduler {

struct FailedLaunch {
  mesos::TaskId task;
  mesos::AgentId agent;
  std::string error;
  bool barred = false;  // The pod is to blame. Otherwise it is only a suspect.
  TimePoint since;
  // Mesos has not told this scheduler of it. The pod's owner may have forged the annotation.
  bool from_annotation = false;
};

// Whether the task ended because Mesos could not write its executor's cgroup.
bool is_failed_cgroup_update(const mesos::TaskStatus& status);

// The value of kFailedLaunchAnnotation. It is empty for no launch.
std::string encode_failed_launch(const std::optional<FailedLaunch>& launch);
std::optional<FailedLaunch> decode_failed_launch(const Pod& pod, TimePoint now);

}  // namespace minion::scheduler
