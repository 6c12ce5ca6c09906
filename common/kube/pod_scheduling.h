// Finds what a later Kubernetes has added to a pod's rules of placement.
#pragma once

#include <string>
#include <vector>

#include "common/base/json.h"

namespace minion::kube {

// The paths of the unknown fields, and of those with unknown words, in the parts of a spec that
// only a scheduler reads. A scheduler must not place such a pod.
std::vector<std::string> unknown_scheduling_fields(JsonView spec);

class Fields;
// The same for a required node affinity, which a node reads too.
void check_node_selector(Fields selector);

}  // namespace minion::kube
