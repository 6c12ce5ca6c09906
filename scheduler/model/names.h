// The annotations, labels and taints that only the scheduler knows. Users script against them.
#pragma once

#include <string>
#include <string_view>

#include "common/contract/names.h"
#include "common/kube/pod_spec.h"

namespace minion::scheduler {

// On a pod, from its author.
constexpr std::string_view kRolesAnnotation = "k8s.mesosphere.io/roles";
constexpr std::string_view kInitialBackoffAnnotation = "k8s.mesosphere.io/initialBackoff";
constexpr std::string_view kMaxBackoffAnnotation = "k8s.mesosphere.io/maxBackoff";
constexpr std::string_view kPortMappingLabel = "k8s.mesosphere.io/portMapping";

// On a pod, as it is bound. The value is the host port.
inline std::string port_annotation(const kube::ContainerPort& port) {
  return fmt::format("{}port_{}_{}", contract::kPrefix, port.protocol, port.container_port);
}
inline std::string port_name_annotation(const kube::ContainerPort& port) {
  return fmt::format("{}portName_{}_{}", contract::kPrefix, port.protocol, port.name);
}

// On a pod, as it is bound: what plugins have given it of the whole cluster's things.
constexpr std::string_view kHoldsAnnotation = "k8s.mesosphere.io/holds";
// The pod came with its node, so its successor would go there too.
constexpr std::string_view kPresetNodeAnnotation = "k8s.mesosphere.io/presetNode";

// On a node.
using contract::kSchedulerAnnotation;
constexpr std::string_view kAttributeLabelPrefix = "k8s.mesosphere.io/attribute-";
constexpr std::string_view kOutdatedLabel = "k8s.mesosphere.io/outdated";
// Why the scheduler cordoned it. A cordon without this is somebody else's, and is never lifted.
constexpr std::string_view kCordonAnnotation = "k8s.mesosphere.io/cordonedFor";
constexpr std::string_view kUnfitTaint = "k8s.mesosphere.io/unfit";
constexpr std::string_view kDeactivatedTaint = "k8s.mesosphere.io/deactivated";
constexpr std::string_view kExcludedTaint = "k8s.mesosphere.io/excluded";

}  // namespace minion::scheduler
