#pragma once

#include "executor/runtime/docker/translate.h"

namespace minion::executor::docker {

inline HostSettings sample_host(CgroupPlan::Method method) {
  return {.owner = {{"ID", "/sandbox", "/run/minion", "ID"}, "/mesos/ID"},
          .cgroup_plan = {method, "/mesos/ID"},
          .cgroup_version = cgroups::Version::kV2};
}

inline ContainerConfig sample_config() {
  return {.identity = {kube::Uid("uid"), "shop", "web", "app", 3, 2, ContainerId("infra"), "web:1",
                       7s, true},
          .limits = {Millicpu(250), Millicpu(500), mebibytes(32)}};
}

inline Arrangement sample_arrangement(const HostSettings& host) {
  const ContainerConfig config = sample_config();
  return {place(host.cgroup_plan, host.cgroup_version, host.owner.instance, config.identity, 0),
          cgroup_limits(config.limits, host.cgroup_plan)};
}

inline Result<api::CreateRequest> request_for(const ContainerConfig& config,
                                              const HostSettings& host, const api::Image& image) {
  return container_request(config, host, sample_arrangement(host), image);
}

// A container as Docker would describe it once it has been made.
inline api::ContainerDetails sample_details(const HostSettings& host) {
  api::ContainerDetails details;
  details.id = "c1";
  details.name = container_name(host.owner.instance, sample_config().identity);
  details.labels = request_for(sample_config(), host, {.command = {"sh"}})->labels;
  details.status = "created";
  return details;
}

}  // namespace minion::executor::docker
