// The extended resources in a Node's status. The scheduler shows the agent's own scalar resources
// there, and makes allocatable what an operator has added to the capacity, as a kubelet does. It
// changes and removes only the entries that it wrote, which kManagedResourcesAnnotation lists.
#pragma once

#include "common/mesos/resources.h"
#include "scheduler/model/node.h"

namespace minion::scheduler {

struct ExtendedStatusPlan {
  // Merge patches for the two fields. Each is null if there is nothing to change.
  Json capacity;
  Json allocatable;
  std::string managed;  // The annotation's value.
};

ExtendedStatusPlan plan_extended_status(const Node& present, const mesos::Amounts& agent_total,
                                        const mesos::Amounts& in_our_roles);

}  // namespace minion::scheduler
