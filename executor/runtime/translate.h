// Between the executor's idea of a container and Docker's.
#pragma once

#include <optional>
#include <string>

#include "cgroups/limits.h"
#include "common/docker/types.h"
#include "executor/runtime/labels.h"

namespace minion::executor {

constexpr Bytes kLeastMemory = mebibytes(6);  // Docker refuses less, which runc needs to start.

// Where containers are made.
struct Site {
  Owner owner;
  Placement placement;
  cgroups::Version cgroup_version = cgroups::Version::kV1;
  int least_oom_score_adj = 0;
};

// The copy of the pause program that containers mount as their gate.
std::string gate_path(const Instance& instance);

// The scope in which Docker's systemd driver starts a container that we are to move.
std::string scope_of(const ContainerId& id);

cgroups::Limits cgroup_limits(const ContainerLimits& limits, const Placement& placement);

// As Docker spells it: "USER", "USER:GROUP", or nothing for root.
std::string user_of(const kube::SecurityContext& security, const docker::Image& image);

Result<docker::ContainerConfig> container_config(const ContainerPlan& plan, const Site& site,
                                                 const docker::Image& image);

// A container of ours, as it was when Docker was last asked.
struct Record {
  Container container;
  Placement placement;
  ContainerLimits limits;
  pid_t pid = 0;
  std::string docker_status;
  bool shares_pid_namespace = false;
};

std::optional<Record> read_record(const docker::ContainerDetails& details);

// An OOM may strike a child, or a neighbour, and spare the container. Then it ends in another way.
bool ended_by_oom(const Container& container, bool saw_oom);

}  // namespace minion::executor
