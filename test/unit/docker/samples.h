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

// A container as Docker would describe it once it has been made.
inline api::ContainerDetails sample_details(const HostSettings& host) {
  api::ContainerDetails details;
  details.id = "c1";
  details.name = container_name(host.owner.instance, sample_config().identity);
  details.labels = container_request(sample_config(), host, {.command = {"sh"}})->labels;
  details.status = "created";
  return details;
}

}  // namespace minion::executor::docker
