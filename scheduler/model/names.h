// The annotations, labels and taints that only the scheduler knows. Users script against them.
#pragma once

#include <string>
#include <string_view>

#include "common/contract/names.h"
#include "common/contract/task.h"

namespace minion::scheduler {

// On a pod, from its author.
constexpr std::string_view kRolesAnnotation = "k8s.mesosphere.io/roles";
constexpr std::string_view kInitialBackoffAnnotation = "k8s.mesosphere.io/initialBackoff";
constexpr std::string_view kMaxBackoffAnnotation = "k8s.mesosphere.io/maxBackoff";
constexpr std::string_view kPortMappingLabel = "k8s.mesosphere.io/portMapping";

// On a pod, as it is bound. The value is the host port.
using contract::port_annotation;
inline std::string port_name_annotation(const kube::ContainerPort& port) {
  return fmt::format("{}portName_{}_{}", contract::kPrefix, port.protocol, port.name);
}

// On a pod, as it is bound: what plugins have given it of the whole cluster's things.
constexpr std::string_view kHoldsAnnotation = "k8s.mesosphere.io/holds";
// The pod came with its node, so its successor would go there too.
constexpr std::string_view kPresetNodeAnnotation = "k8s.mesosphere.io/presetNode";
// On a pod that was being launched when Mesos ended a minion. See core/tasks/failed_launch.h.
constexpr std::string_view kFailedLaunchAnnotation = "k8s.mesosphere.io/failedLaunch";

// On a node.
using contract::kSchedulerAnnotation;
// With --issue-node-certificates: the address that an agent must have to take the Node over.
constexpr std::string_view kAgentIpAnnotation = "k8s.mesosphere.io/agentIP";
constexpr std::string_view kAttributeLabelPrefix = "k8s.mesosphere.io/attribute-";
constexpr std::string_view kOutdatedLabel = "k8s.mesosphere.io/outdated";
// Why the scheduler cordoned it. A cordon without this is somebody else's, and is never lifted.
constexpr std::string_view kCordonAnnotation = "k8s.mesosphere.io/cordonedFor";
// From an operator: end the node's minion if it is as the value says. The scheduler removes the
// annotation once it has dealt with it.
constexpr std::string_view kRetireAnnotation = "k8s.mesosphere.io/retire";
constexpr std::string_view kRetireIfIdle = "idle";
constexpr std::string_view kRetireIfOutdated = "outdated";
constexpr std::string_view kRetireByForce = "outdated-force";  // Even bare pods are evicted.
constexpr bool asks_for_upgrade(std::string_view value) {
  return value == kRetireIfOutdated || value == kRetireByForce;
}
using contract::kUnreachableTaint;
constexpr std::string_view kUnfitTaint = "k8s.mesosphere.io/unfit";
constexpr std::string_view kDeactivatedTaint = "k8s.mesosphere.io/deactivated";
constexpr std::string_view kExcludedTaint = "k8s.mesosphere.io/excluded";
constexpr std::string_view kOurTaints[] = {kUnfitTaint, kDeactivatedTaint, kExcludedTaint,
                                           kUnreachableTaint};

// On the leader's lease.
constexpr std::string_view kCertificateAnnotation = "k8s.mesosphere.io/certificate";
constexpr std::string_view kVersionAnnotation = "k8s.mesosphere.io/version";

// Ends the message of a call that is forbidden.
constexpr const char* kApplyRbac =
    "; apply Minion's rbac.yaml, with this --scheduler-name in its resourceNames";

}  // namespace minion::scheduler
