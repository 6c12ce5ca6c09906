#include "executor/runtime/containment/placement.h"

#include <algorithm>
#include <array>

#include "cgroups/tree.h"

namespace minion::executor {
namespace {

// A restarting agent on v2 reads a cgroup's path as the id of a nested container, and exits if that
// is nested twice. It skips each part named "mesos", drops a last part "leaf", and ignores a path
// that ends in "agent". So these names give each level two places that are not nested in the pod.
std::string name_unseen_by_mesos(int place) {
  std::string path;
  for (int level = 0; level < place / 2; ++level) path += "mesos/";
  return path + (place % 2 == 0 ? "agent" : "leaf");
}

// To Kubernetes a limit of zero is no limit.
template <class T>
std::optional<T> lower_limit(std::optional<T> a, std::optional<T> b) {
  if (!b || b->count <= 0) return a;
  return a && a->count > 0 ? std::min(a, b) : b;
}

std::string first_part(const std::string& cgroup) {
  return cgroup.substr(0, cgroup.find('/', 1));
}

// Programs look for a hierarchy in /proc/self/mountinfo, and expect their own cgroup at its top.
std::vector<Mount> view_on_v1(const cgroups::Layout& layout, const Placement& placement,
                              bool privileged) {
  const std::string top(kCgroupMount);
  std::vector<Mount> view{{top, top, true}};
  for (const cgroups::Hierarchy& hierarchy : layout.hierarchies) {
    const std::string& point = hierarchy.mount_point;
    if (!point.starts_with(top + "/")) continue;
    const auto has = [&](std::string_view controller) { return hierarchy.has(controller); };
    if (std::ranges::any_of(cgroups::kV1Controllers, has)) {
      view.push_back({point + placement.own, point, !privileged});
    } else if (privileged || has("cpuset")) {  // Without a cpuset the JVM reads no limit at all.
      view.push_back({point, point, !privileged});
    }
  }
  return view;
}

// Some programs read /sys/fs/cgroup/memory.max. The JVM puts the path from /proc/self/cgroup in
// between, and others put only the part of it that lies beneath the root of the mount.
std::vector<Mount> view_on_v2(const cgroups::Layout& layout, const CgroupPlan& plan,
                              const Placement& placement, bool privileged) {
  const std::string top(kCgroupMount);
  const std::string host = layout.find("memory")->mount_point;
  const std::string own = host + placement.own;
  const bool throttled = plan.over_memory == cgroups::OverMemory::kThrottle;
  const std::string memory_limit = own + (throttled ? "/memory.high" : "/memory.max");

  std::vector<Mount> view;
  if (privileged) {
    view.push_back({host, top, false});
  } else {
    const std::string first = first_part(plan.cgroup);
    view = {{host + plan.cgroup, top, true},
            {host + first, top + first, true},
            {memory_limit, top + "/memory.max", true},
            {host + placement.pod + "/pids.max", top + "/pids.max", true}};
    for (const char* file :
         {"/cpu.max", "/cpu.stat", "/cpu.weight", "/memory.current", "/memory.stat",
          "/memory.swap.current", "/memory.swap.max", "/pids.current"}) {
      view.push_back({own + file, top + file, true});
    }
    if (throttled) {
      const std::string beneath = placement.own.substr(plan.cgroup.size());
      view.push_back({memory_limit, top + beneath + "/memory.max", true});
    }
  }
  if (throttled) view.push_back({memory_limit, top + placement.own + "/memory.max", true});
  return view;
}

}  // namespace

Placement place(const CgroupPlan& plan, cgroups::Version version, const Instance& instance,
                const ContainerIdentity& identity, int position) {
  if (!plan.contained()) return {};
  Placement placement{.pod = fmt::format("{}/pod{}", plan.cgroup, identity.pod_uid)};
  // Two minions without Mesos may have the same --cgroup-root and the same static pod.
  if (!instance.under_mesos()) placement.pod += fmt::format("-{:.12}", instance.id);
  if (!plan.moves()) return placement;

  const std::string name = instance.under_mesos() && version == cgroups::Version::kV2
                               ? name_unseen_by_mesos(identity.is_sandbox() ? 0 : position + 1)
                               : fmt::format("{}.{}", identity.name, identity.attempt);
  placement.own = placement.pod + "/" + name;
  return placement;
}

ContainerLimits within_pod(ContainerLimits own, const ContainerLimits& pod) {
  return {own.cpu_request, lower_limit(own.cpu, pod.cpu), lower_limit(own.memory, pod.memory)};
}

std::optional<Millicpu> possible_cpu_limit(std::optional<Millicpu> wanted,
                                           const CpuCeilings& ceilings, bool in_a_task) {
  // Mesos ends the executor when it cannot lower its quota, so no quota may stand in its way.
  if (!wanted || (ceilings.of_mesos && (!in_a_task || *wanted > *ceilings.of_mesos))) return {};
  return lower_limit(wanted, ceilings.above);
}

std::int64_t default_pid_limit(std::int64_t capacity) {
  return std::max<std::int64_t>(capacity / 5, 1);
}

std::vector<Mount> cgroup_view(const cgroups::Layout& layout, const CgroupPlan& plan,
                               const Placement& placement, bool privileged) {
  if (!plan.moves()) return {};
  return layout.v2() ? view_on_v2(layout, plan, placement, privileged)
                     : view_on_v1(layout, placement, privileged);
}

std::string view_mount_point(const CgroupPlan& plan) {
  return plan.cgroup + first_part(plan.cgroup);
}

}  // namespace minion::executor
