// What a container says about itself in its name and labels. It is all that the next executor, or
// the next minion, knows about it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/docker/types.h"
#include "executor/runtime/container.h"
#include "executor/runtime/instance.h"
#include "executor/runtime/placement.h"

namespace minion::executor {

// Whose a container is, and where that instance keeps its containers.
struct Owner {
  Instance instance;
  std::string cgroup;  // Under Mesos the executor's, even if the containers are elsewhere.
};

struct Labels {
  Owner owner;
  ContainerIdentity identity;
  Placement placement;
  ContainerLimits limits;
  std::string image_digest;
};

StringMap encode_owner(const Owner& owner);
std::optional<Owner> decode_owner(const StringMap& labels);

StringMap encode_labels(const Labels& labels);

// Gives nothing for a container that no minion made, or whose labels have another version.
std::optional<Labels> decode_labels(const docker::ContainerSummary& container);

// The same for the same attempt, so a create that is repeated after a crash meets the first.
std::string container_name(const Instance& instance, const ContainerIdentity& identity);

// For Docker's filters.
std::vector<std::string> select_instance(const Instance& instance);
std::vector<std::string> select_mesos_instances();

}  // namespace minion::executor
