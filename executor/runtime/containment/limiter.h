// Writes the limits of pods and containers to their cgroups. Each call may be repeated.
#pragma once

#include "cgroups/tree.h"
#include "common/base/log.h"
#include "executor/runtime/containment/notes.h"
#include "executor/runtime/containment/record.h"

namespace minion::executor {

class Limiter {
 public:
  // `pod_max_pids` is the flag's value.
  Limiter(const Result<cgroups::Tree>& tree, const Notes& notes, RecordsOfPod records,
          bool under_mesos, int pod_max_pids);

  // A container's, or for a sandbox its pod's, as last asked for.
  ContainerLimits asked_for(const ContainerRecord& record) const;
  // Null if the runtime has not shown it.
  const ContainerRecord* find_sandbox(const ContainerIdentity& container) const;

  // What a container's own cgroup gets.
  cgroups::Limits for_container(const ContainerLimits& limits, const CgroupPlan& plan,
                                const Placement& placement) const;
  std::optional<std::int64_t> pid_limit(const CgroupPlan& plan) const;
  // Only an agent without task limits gives the executor one, and only on v1 does it matter.
  std::optional<Millicpu> cpu_limit_from_mesos(const CgroupPlan& plan) const;

  // These make the cgroups that are missing. The first also limits the pod's running containers.
  Result<> limit_pod(const ContainerRecord& sandbox, const std::string& cgroup);
  Result<> limit_container(const ContainerRecord& record, const ContainerLimits& pod) const;

 private:
  const Result<cgroups::Tree>& tree_;
  const Notes& notes_;
  RecordsOfPod records_;
  bool under_mesos_;
  int pod_max_pids_;
  log::ThrottledWarning limiting_pids_{"limiting the processes of pods"};
};

}  // namespace minion::executor
