#include "scheduler/model/demand.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/contract/task_size.h"
#include "scheduler/model/host_ports.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

Result<std::vector<kube::ContainerPort>> ports_of(const Pod& pod, bool assigns_by_default) {
  const std::string mapping = pod.meta.label(kPortMappingLabel);
  if (!mapping.empty() && mapping != "wildcard" && mapping != "fixed") {
    return fail("the label {} is \"{}\"; set it to wildcard or fixed", kPortMappingLabel, mapping);
  }
  const bool assign = mapping.empty() ? assigns_by_default : mapping == "wildcard";
  std::vector<kube::ContainerPort> ports;
  for (const kube::Container& container : pod.spec.containers) {
    if (container.role == kube::Container::Role::kInit) continue;
    for (kube::ContainerPort port : container.ports) {
      if (pod.spec.host_network) port.host_port = port.container_port;
      // A pod that gets a new task keeps its ports, since Services may still go to them.
      const bool had_one = host_port_of(pod, port) != 0 && pod.was_given_task();
      if (port.host_port != 0 || assign || had_one) ports.push_back(std::move(port));
    }
  }
  return ports;
}

Bytes disk_of(const Pod& pod, Bytes least) {
  Bytes peak = contract::other_requests(pod.spec).ephemeral_storage.value_or(Bytes());
  if (peak > Bytes()) peak = std::max(peak, least);
  return mebibytes(std::min(peak.mebibytes_rounded_up(), INT64_MAX >> 20));
}

Result<Duration> backoff_of(const Pod& pod, std::string_view annotation, Duration fallback) {
  if (!pod.meta.annotations.contains(annotation)) return fallback;
  const std::string text = pod.meta.annotation(annotation);
  const auto duration = parse_duration(text);
  if (!duration || *duration < 100ms || *duration > 24h) {
    return fail("the annotation {} is \"{}\"; set it to a duration from 100ms to 24h", annotation,
                printable(text, 100));
  }
  return *duration;
}

}  // namespace

Result<mesos::Roles> roles_of(const Pod& pod, const Settings& settings) {
  if (!pod.meta.annotations.contains(kRolesAnnotation)) return settings.default_pod_roles;
  const std::string list = pod.meta.annotation(kRolesAnnotation);
  const mesos::Roles& ours = settings.framework_roles;
  mesos::Roles roles = parse_roles(list);
  std::erase_if(roles, [&](const std::string& role) {
    return std::count(ours.begin(), ours.end(), role) == 0;
  });
  if (roles.empty()) {
    return fail("the annotation {} is \"{}\", and the scheduler's --mesos-framework-roles are {}",
                kRolesAnnotation, printable(list, 100), join(ours, ","));
  }
  return roles;
}

TaskSizes task_sizes(const kube::PodSpec& pod, const contract::Defaults& defaults) {
  return {contract::task_size(pod, defaults),
          contract::task_size(pod, defaults.without_task_limits())};
}

// An agent without task limits caps a task at its resources, so there those must be the pod's
// limits.
mesos::Amounts Demand::scalars_on(const mesos::Agent& agent) const {
  const contract::CpuAndMemory wanted = agent.has_task_limits ? size.requests : size.limits;
  return {wanted.cpu, wanted.memory, disk};
}

mesos::Amounts Demand::amounts_on(const mesos::Agent& agent) const {
  mesos::Amounts amounts = scalars_on(agent);
  for (const kube::ContainerPort& port : ports) {
    if (port.host_port != 0) amounts.ports.add(port.host_port);
  }
  for (const auto& [name, count] : extended) {
    if (const std::string* own = find_mesos_name(agent.resources, name)) {
      amounts.custom[*own] = std::min(count, INT64_MAX / 1000) * 1000;
    }
  }
  return amounts;
}

Result<Demand> demand_of(const Pod& pod, const Settings& settings, bool networks_are_mixed) {
  if (!pod.unhonoured_fields.empty()) {
    return fail("Minion cannot honour {}; create the pod without that",
                join(pod.unhonoured_fields, ", "));
  }
  const auto roles = roles_of(pod, settings);
  if (!roles) return fail(roles.error());
  const auto ports = ports_of(pod, settings.host_port_endpoints || networks_are_mixed);
  if (!ports) return fail(ports.error());
  const auto initial = backoff_of(pod, kInitialBackoffAnnotation, settings.initial_pod_backoff);
  if (!initial) return fail(initial.error());
  const auto longest =
      backoff_of(pod, kMaxBackoffAnnotation, std::max(*initial, settings.max_pod_backoff));
  if (!longest) return fail(longest.error());
  const std::optional<kube::PodSpec> before = contract::spec_before_pending_resize(pod);
  return Demand{.size = task_sizes(before ? *before : pod.spec, settings.defaults),
                .disk = disk_of(pod, settings.least_task_disk),
                .extended = pod.extended,
                .roles = *roles,
                .ports = *ports,
                .initial_backoff = *initial,
                .max_backoff = *longest};
}

}  // namespace minion::scheduler
