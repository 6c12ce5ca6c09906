// Decides in which cgroup containers belong, and how they get there. docs/cgroups.md says why.
#pragma once

#include <string>

#include "cgroups/layout.h"
#include "cgroups/limits.h"
#include "executor/runtime/options.h"
#include "executor/runtime/types.h"

namespace minion::executor {

struct CgroupPlan {
  enum class Method {
    kNone,      // Containers stay wherever the runtime puts them, and a pod has no cgroup.
    kParent,    // The runtime starts them in their pod's cgroup, which is a child of `cgroup`.
    kMove,      // The runtime starts them in a systemd scope, and we move them there.
    kMoveDown,  // The runtime starts them directly beneath `cgroup`, and we move them there.
  };

  Method method = Method::kNone;
  std::string cgroup;
  cgroups::OverMemory over_memory = cgroups::OverMemory::kKill;

  bool contained() const { return method != Method::kNone; }
  bool moves() const { return method == Method::kMove || method == Method::kMoveDown; }
  bool operator==(const CgroupPlan&) const = default;
};

// What the decision needs to know about this process and its host.
struct HostFacts {
  Result<cgroups::Layout> layout;
  cgroups::Membership own{""};
  std::string mesos_container_id;  // Empty without Mesos.
  std::string prefixed_cgroup;     // The one that --mesos-cgroup-prefix names, if it exists.
  bool root = true;
  bool root_dir_executes = true;
  bool sees_runtime_processes = true;
};

// Changes nothing, so `minion doctor` may call it. The root directory need not exist yet.
HostFacts inspect_host(const RuntimeOptions& options, const std::string& runtime_socket,
                       const std::string& root_dir, std::string mesos_container_id);

// The cgroup that Mesos assigned: where the kernel says that we are, or else where the flag says.
Result<std::string> assigned_cgroup(const HostFacts& host);

// The cgroup that is to hold the containers, or an empty string if none is. This does not depend on
// the runtime, so it can be asked while that is away.
Result<std::string> choose_cgroup(const RuntimeOptions& options, const HostFacts& host);

// `method` is how this runtime's containers could get into that cgroup, or why they cannot. It
// fails, with the remedy, where containment is asked for and cannot work.
Result<CgroupPlan> choose_cgroup_plan(const RuntimeOptions& options, const HostFacts& host,
                                      const Result<CgroupPlan::Method>& method);

// One sentence for an operator.
std::string describe(const CgroupPlan& plan);

// The limits that a cgroup gets under the plan.
cgroups::Limits cgroup_limits(const ContainerLimits& limits, const CgroupPlan& plan);

}  // namespace minion::executor
