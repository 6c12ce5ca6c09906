// What a pod asks of Mesos, worked out once from its spec and annotations.
#pragma once

#include "common/mesos/operator_api.h"
#include "scheduler/model/pod.h"
#include "scheduler/model/settings.h"

namespace minion::scheduler {

// A pod's task holds its requests, or its limits on an agent that has no task limits.
struct TaskSizes {
  contract::CpuAndMemory requests;
  contract::CpuAndMemory limits;
};

TaskSizes task_sizes(const kube::PodSpec& pod, const contract::Defaults& defaults);

struct Demand {
  TaskSizes size;
  Bytes disk;
  ExtendedResources extended;
  mesos::Roles roles;                      // In order of preference.
  std::vector<kube::ContainerPort> ports;  // Those with no host port are to be given one.
  Duration initial_backoff = 0s;
  Duration max_backoff = 0s;

  // What the pod's task takes on that agent. scalars_on() has its CPU, memory and disk, and
  // amounts_on() adds its fixed host ports, and the extended resources that are the agent's own.
  mesos::Amounts scalars_on(const mesos::Agent& agent) const;
  mesos::Amounts amounts_on(const mesos::Agent& agent) const;
};

// The roles that the pod may take resources from, in order of preference.
Result<mesos::Roles> roles_of(const Pod& pod, const Settings& settings);

// Fails for a pod that cannot be placed anywhere as it is written.
Result<Demand> demand_of(const Pod& pod, const Settings& settings, bool networks_are_mixed = false);

}  // namespace minion::scheduler
