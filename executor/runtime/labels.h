// A container's labels. They are all that the next executor, or another minion, knows about it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "executor/instance/instance.h"
#include "executor/runtime/containment/placement.h"
#include "executor/runtime/types.h"

namespace minion::executor {

// Whose a container is, and where that instance keeps its containers.
struct Owner {
  Instance instance;
  std::string cgroup;  // Under Mesos the executor's, even if the containers are elsewhere.
};

struct Labels {
  Owner owner;
  ContainerIdentity identity;
  CgroupPlan cgroup_plan;
  ContainerLimits limits;
  std::string image_digest;
  Placement placement;
  std::optional<kube::ContainerUser> user;
};

StringMap encode_owner(const Owner& owner);
std::optional<Owner> decode_owner(const StringMap& labels);

StringMap encode_labels(const Labels& labels);

// Gives nothing for a container that no minion made, or whose labels have another version.
std::optional<Labels> decode_labels(const StringMap& encoded);

// Selectors of labels, each "KEY=VALUE", for listing containers.
std::vector<std::string> select_instance(const Instance& instance);
std::vector<std::string> select_mesos_instances();

}  // namespace minion::executor
