// The part of Containment that measures pods and containers, and changes their limits.
#include <set>

#include "cgroups/usage.h"
#include "executor/runtime/containment/containment.h"

namespace minion::executor {

std::optional<ResourceUsage> Containment::usage(const std::string& cgroup) const {
  if (!tree_ || cgroup.empty()) return std::nullopt;
  const auto memory = cgroups::read_memory(tree_->layout(), cgroup);
  if (!memory) return std::nullopt;
  return ResourceUsage{memory->working_set, memory->resident,
                       cgroups::count_tasks(tree_->layout(), cgroup), memory->unsorted};
}

std::optional<ResourceUsage> Containment::usage(const kube::Uid& pod) const {
  std::set<std::string> cgroups;
  for (const ContainerRecord* each : records_(pod)) {
    if (!each->placement.pod.empty()) {
      cgroups.insert(each->placement.pod);
    } else if (each->runs()) {
      cgroups.insert(cgroup_of(*each));
    }
  }
  std::optional<ResourceUsage> sum;
  for (const std::string& cgroup : cgroups) {
    const auto used = usage(cgroup);
    if (!used) continue;
    if (!sum) sum.emplace();
    sum->working_set += used->working_set;
    sum->resident += used->resident;
    sum->processes += used->processes;
    sum->unsorted += used->unsorted;
  }
  return sum;
}

// On v2 the kernel takes any limit, and kills until it is kept.
Result<> Containment::check_room(const ContainerRecord& record,
                                 const ContainerLimits& limits) const {
  const auto wanted = cgroup_limits(limits, record.cgroup_plan).memory;
  const auto now = cgroup_limits(limiter_.asked_for(record), record.cgroup_plan).memory;
  if (!wanted || (now && *wanted >= *now) || (!record.runs() && !record.is_sandbox())) return {};
  const auto used =
      record.is_sandbox() ? usage(record.container.identity.pod_uid) : usage(cgroup_of(record));
  if (!used || used->working_set < *wanted) return {};
  return fail("attempting to set {} memory limit ({}) below current usage ({})",
              record.is_sandbox() ? "pod" : "container", wanted->count, used->working_set.count);
}

std::map<ContainerId, cgroups::Limits> Containment::left_to_the_runtime(
    const ContainerRecord& record, const ContainerLimits& limits) const {
  std::map<ContainerId, cgroups::Limits> left;
  const ContainerId& resized = record.container.id;
  for (const ContainerRecord* each : records_(record.container.identity.pod_uid)) {
    const Container& container = each->container;
    if (each->cgroup_plan.contained() || each->is_sandbox() ||
        container.state == Container::State::kExited) {
      continue;
    }
    if (container.identity.sandbox == resized) {
      left[container.id] = cgroup_limits(within_pod(limiter_.asked_for(*each), limits), {});
    } else if (container.id == resized) {
      const ContainerRecord* sandbox = limiter_.find_sandbox(container.identity);
      const ContainerLimits pod =
          sandbox != nullptr ? limiter_.asked_for(*sandbox) : ContainerLimits();
      left[container.id] = cgroup_limits(within_pod(limits, pod), {});
    }
  }
  return left;
}

// The note comes first, so that the next executor finishes a resize and never undoes one.
Result<> Containment::set_limits(const ContainerRecord& record, const ContainerLimits& limits) {
  const auto change_to = [&](const ContainerLimits& wanted) {
    Note note = notes_.get(record.container.id);
    note.limits = wanted;
    notes_.put(record.container.id, note);
    // A container that has yet to start gets its limits then.
    if (!tree_ || (!record.runs() && !record.is_sandbox())) return Result<>();
    auto applied = apply_limits(record);
    for (const ContainerRecord* each : records_(record.container.identity.pod_uid)) {
      if (held_.contains(each->container.id)) oom_killer_->watch(*each);
    }
    return applied;
  };
  const ContainerLimits before = limiter_.asked_for(record);
  auto changed = change_to(limits);
  if (changed) return changed;
  std::ignore = change_to(before);
  return changed;
}

}  // namespace minion::executor
