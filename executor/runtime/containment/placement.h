// Names the cgroups of a pod and of its containers, and says what each container sees of them.
// docs/cgroups.md gives the reasons. No I/O.
#pragma once

#include <string>
#include <vector>

#include "cgroups/layout.h"
#include "executor/instance/instance.h"
#include "executor/runtime/containment/cgroup_plan.h"

namespace minion::executor {

struct Placement {
  std::string pod;  // Empty if it is not contained, or was made before pods had cgroups.
  std::string own;  // Empty where the runtime names the cgroup, by the container's id.
  bool uncounted = false;

  bool operator==(const Placement&) const = default;
};

// `position` is as in ContainerConfig. Under Mesos on v2, all attempts of a container get one path.
Placement place(const CgroupPlan& plan, cgroups::Version version, const Instance& instance,
                const ContainerIdentity& identity, int position);

// A container is held to its pod's limit where that is the lower one, as under a kubelet. So it
// finds in its own cgroup the limit that it will meet.
ContainerLimits within_pod(ContainerLimits own, const ContainerLimits& pod);

// What the kernel's rules on v1 leave of a CPU limit.
struct CpuCeilings {
  std::optional<Millicpu> above;     // The least limit of the ancestors.
  std::optional<Millicpu> of_mesos;  // The executor's, which Mesos lowers whenever a task ends.
};
std::optional<Millicpu> possible_cpu_limit(std::optional<Millicpu> wanted,
                                           const CpuCeilings& ceilings, bool in_a_task);

// The default of --pod-max-pids, on a host with room for so many.
std::int64_t default_pid_limit(std::int64_t capacity);

constexpr std::string_view kCgroupMount = "/sys/fs/cgroup";

// The mounts that make up the /sys/fs/cgroup of a container that is moved. None of them is
// recursive, and each comes after those that it lies in.
std::vector<Mount> cgroup_view(const cgroups::Layout& layout, const CgroupPlan& plan,
                               const Placement& placement, bool privileged);

// The empty cgroup that cgroup_view() needs on v2, as a mount point.
std::string view_mount_point(const CgroupPlan& plan);

}  // namespace minion::executor
