#include "executor/runtime/containment/limiter.h"

#include "cgroups/usage.h"

namespace minion::executor {

Limiter::Limiter(const Result<cgroups::Tree>& tree, const Notes& notes, RecordsOfPod records,
                 bool under_mesos, int pod_max_pids)
    : tree_(tree),
      notes_(notes),
      records_(std::move(records)),
      under_mesos_(under_mesos),
      pod_max_pids_(pod_max_pids) {}

ContainerLimits Limiter::asked_for(const ContainerRecord& record) const {
  return notes_.get(record.container.id).limits.value_or(record.container.limits);
}

const ContainerRecord* Limiter::find_sandbox(const ContainerIdentity& container) const {
  for (const ContainerRecord* each : records_(container.pod_uid)) {
    if (each->container.id == container.sandbox) return each;
  }
  return nullptr;
}

cgroups::Limits Limiter::for_container(const ContainerLimits& limits, const CgroupPlan& plan,
                                       const Placement& placement) const {
  cgroups::Limits result = cgroup_limits(limits, plan);
  if (!result.cpu || !plan.contained() || !tree_ || tree_->layout().v2()) return result;
  const std::string& parent = placement.pod.empty() ? plan.cgroup : placement.pod;
  const CpuCeilings ceilings{cgroups::least_cpu_limit(tree_->layout(), parent),
                             cpu_limit_from_mesos(plan)};
  result.cpu = possible_cpu_limit(result.cpu, ceilings, !placement.uncounted);
  return result;
}

std::optional<std::int64_t> Limiter::pid_limit(const CgroupPlan& plan) const {
  if (pod_max_pids_ > 0) return pod_max_pids_;
  if (pod_max_pids_ < 0 || !tree_) return std::nullopt;
  return default_pid_limit(cgroups::pid_capacity(tree_->layout(), plan.cgroup));
}

std::optional<Millicpu> Limiter::cpu_limit_from_mesos(const CgroupPlan& plan) const {
  if (!under_mesos_ || !plan.contained() || !tree_ || tree_->layout().v2()) return std::nullopt;
  return cgroups::read_cpu_limit(tree_->layout(), plan.cgroup);
}

Result<> Limiter::limit_pod(const ContainerRecord& sandbox, const std::string& cgroup) {
  std::vector<const ContainerRecord*> running = records_(sandbox.container.identity.pod_uid);
  std::erase_if(running, [](const ContainerRecord* each) {
    return !each->runs() || each->is_sandbox() || !each->cgroup_plan.contained();
  });
  const ContainerLimits asked = asked_for(sandbox);
  Result<> outcome;
  if (!cgroup.empty()) {
    if (auto made = tree_->create(cgroup); !made) return made;
    const CgroupPlan& plan = sandbox.cgroup_plan;
    // Where Mesos limits the executor's CPU, the containers' quotas are enough.
    cgroups::Limits limits = for_container(asked, plan, {.uncounted = true});
    limits.dies_as_one = false;
    // A sandbox of an earlier version does not say what its pod requests.
    for (const ContainerRecord* each : records_(sandbox.container.identity.pod_uid)) {
      if (asked.cpu_request > Millicpu() || each->placement.pod != cgroup ||
          each->container.state == Container::State::kExited) {
        continue;
      }
      limits.cpu_request += each->container.limits.cpu_request;
    }
    // On v1 a quota cannot be lowered below a child's.
    for (const ContainerRecord* each : running) tree_->lift_cpu_quota(each->cgroup());
    outcome = tree_->set_limits(cgroup, limits);
    const auto limited = tree_->set_pid_limit(cgroup, pid_limit(plan));
    limited ? limiting_pids_.clear() : limiting_pids_.report(limited.error().message);
  }
  for (const ContainerRecord* each : running) {
    // The runtime removes the cgroup of a container that ends, before we hear of it.
    if (!tree_->has_processes(each->cgroup())) continue;
    const auto limited = limit_container(*each, asked);
    if (outcome && tree_->has_processes(each->cgroup())) outcome = limited;
  }
  return outcome;
}

Result<> Limiter::limit_container(const ContainerRecord& record, const ContainerLimits& pod) const {
  const std::string cgroup = record.cgroup();
  if (auto made = tree_->create(cgroup); !made) return made;
  const ContainerLimits limits =
      record.is_sandbox() ? ContainerLimits() : within_pod(asked_for(record), pod);
  auto outcome =
      tree_->set_limits(cgroup, for_container(limits, record.cgroup_plan, record.placement));
  if (!record.placement.own.empty()) tree_->sum_weights(record.placement.pod + "/mesos");
  return outcome;
}

}  // namespace minion::executor
