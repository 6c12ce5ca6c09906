// A container of ours, as it was when the runtime was last asked.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "executor/runtime/containment/placement.h"
#include "executor/runtime/storage.h"

namespace minion::executor {

struct ContainerRecord {
  Container container;
  CgroupPlan cgroup_plan;  // The one that it was made under.
  Placement placement;
  pid_t pid = 0;
  bool shares_pid_namespace = false;
  std::string scope;  // The cgroup in which the runtime starts it, if it is to be moved.
  ContainerFiles files;
  std::string network_namespace;  // As in Runtime::Location.

  bool runs() const { return container.state == Container::State::kRunning; }
  bool is_sandbox() const { return container.identity.is_sandbox(); }

  // Only for one that is contained.
  std::string cgroup() const {
    if (!placement.own.empty()) return placement.own;
    return (placement.pod.empty() ? cgroup_plan.cgroup : placement.pod) + "/" + container.id.str();
  }
};

// The containers and sandboxes of a pod. They last until the runtime is next heard from.
using RecordsOfPod = std::function<std::vector<const ContainerRecord*>(const kube::Uid&)>;

}  // namespace minion::executor
