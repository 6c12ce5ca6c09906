#pragma once

#include "executor/runtime/translate.h"

namespace minion::test {

inline executor::Site sample_site(executor::Placement::Method method) {
  return {.owner = {{"ID", "/sandbox", "/run/minion", "ID"}, "/mesos/ID"},
          .placement = {method, "/mesos/ID"},
          .cgroup_version = cgroups::Version::kV2};
}

inline executor::ContainerPlan sample_plan() {
  return {.identity = {kube::Uid("uid"), "shop", "web", "app", 3, 2, executor::ContainerId("infra"),
                       "web:1", 7s, true},
          .limits = {Millicpu(250), Millicpu(500), mebibytes(32)}};
}

// A container as Docker would describe it once it has been made.
inline docker::ContainerDetails sample_details(const executor::Site& site) {
  docker::ContainerDetails details;
  details.id = "c1";
  details.name = container_name(site.owner.instance, sample_plan().identity);
  details.labels = container_config(sample_plan(), site, {.command = {"sh"}})->labels;
  details.status = "created";
  return details;
}

}  // namespace minion::test
