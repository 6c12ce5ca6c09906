// Translates between the executor's containers and Docker's. No I/O.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "executor/runtime/containers.h"
#include "executor/runtime/containment/containment.h"
#include "executor/runtime/docker/api/types.h"
#include "executor/runtime/labels.h"
#include "executor/runtime/options.h"

namespace minion::executor::docker {

// What all containers that this executor makes have in common.
struct HostSettings {
  Owner owner;
  CgroupPlan cgroup_plan;
  cgroups::Version cgroup_version = cgroups::Version::kV1;
  int least_oom_score_adj = 0;
  bool sees_processes = true;  // Those of containers, in its own PID namespace.
  PodLogOptions logs;
};

// What only Docker can tell about a container that is to be made.
struct ContainerSettings {
  std::optional<kube::ContainerUser> user;  // Without one, Docker works out the user itself.
  std::string runtime;                      // Its sandbox's.
  bool selinux = false;
};

// An attempt always gets the same name, so a create that is repeated after a crash meets the
// container that the first one made.
std::string container_name(const Instance& instance, const ContainerIdentity& identity);

// As Docker spells it: "USER", "USER:GROUP", or nothing for root.
std::string user_of(const kube::SecurityContext& security, const api::Image& image);

api::Resources resources_of(const cgroups::Limits& limits);

api::CreateRequest sandbox_request(const SandboxConfig& config, const HostSettings& host,
                                   const Arrangement& arrangement);
Result<api::CreateRequest> container_request(const ContainerConfig& config,
                                             const HostSettings& host,
                                             const Arrangement& arrangement,
                                             const api::Image& image,
                                             const ContainerSettings& settings = {});

// Each returns nothing for a container that no minion made.
std::optional<Labels> labels_of(const api::ContainerSummary& container);
std::optional<ContainerRecord> read_record(const api::ContainerDetails& details);

}  // namespace minion::executor::docker
