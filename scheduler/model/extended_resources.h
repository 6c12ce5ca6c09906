// Extended resources, such as example.com/dongle. If an agent has one among its own scalar
// resources, a pod's task takes it from the offer. Otherwise the Node's status says how many there
// are, and the scheduler counts those that pods use.
#pragma once

#include <map>
#include <string>

#include "common/mesos/resources.h"

namespace minion::scheduler {

// Whole units, by Kubernetes' name.
using ExtendedResources = std::map<std::string, std::int64_t>;

// A name that has a domain stays as it is, and any other gets k8s.mesosphere.io/. The result is
// empty if Kubernetes would not take it for an extended resource.
std::string extended_resource_name(const std::string& mesos_name);

// The whole units among an agent's scalars.
ExtendedResources extended_resources_of(const mesos::CustomScalars& scalars);

// Mesos's name for the extended resource, or null if it is not among `resources`.
const std::string* find_mesos_name(const mesos::Resources& resources, const std::string& name);

// These change only the entries that `free` has. An entry may become negative.
void take_extended(ExtendedResources& free, const ExtendedResources& requests);
void return_extended(ExtendedResources& free, const ExtendedResources& requests);

}  // namespace minion::scheduler
