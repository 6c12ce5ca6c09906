// The annotations, labels and taints that only the scheduler knows. Users script against them.
#pragma once

#include <string>
#include <string_view>

#include "common/base/time.h"
#include "common/contract/names.h"
#include "common/contract/task.h"

namespace minion::scheduler {

// Set on a pod by its owner.
constexpr std::string_view kRolesAnnotation = "k8s.mesosphere.io/roles";
constexpr std::string_view kInitialBackoffAnnotation = "k8s.mesosphere.io/initialBackoff";
constexpr std::string_view kMaxBackoffAnnotation = "k8s.mesosphere.io/maxBackoff";
constexpr std::string_view kPortMappingLabel = "k8s.mesosphere.io/portMapping";

// Set on a pod when it is bound. The value is the host port.
using contract::port_annotation;
inline std::string port_name_annotation(const kube::ContainerPort& port) {
  return fmt::format("{}portName_{}_{}", contract::kPrefix, port.protocol, port.name);
}

// Set on a pod when it is bound. It lists the holds that plugins have given the pod.
constexpr std::string_view kHoldsAnnotation = "k8s.mesosphere.io/holds";
// The pod was created with a nodeName, so its replacement would go to the same node.
constexpr std::string_view kPresetNodeAnnotation = "k8s.mesosphere.io/presetNode";

// Set on a Node.
using contract::kSchedulerAnnotation;
// With --issue-node-certificates: the address that an agent must have to take the Node over.
constexpr std::string_view kAgentIpAnnotation = "k8s.mesosphere.io/agentIP";
constexpr std::string_view kAttributeLabelPrefix = "k8s.mesosphere.io/attribute-";
constexpr std::string_view kOutdatedLabel = "k8s.mesosphere.io/outdated";
// The extended resources in the Node's status that the scheduler wrote, and so may remove.
constexpr std::string_view kManagedResourcesAnnotation = "k8s.mesosphere.io/managedResources";
// Why the scheduler cordoned the Node. It never lifts a cordon that lacks this annotation.
constexpr std::string_view kCordonAnnotation = "k8s.mesosphere.io/cordonedFor";
constexpr std::string_view kCordonForUpgrade = "upgrade";
// A minion has run there, and may have left files that only another minion can remove.
constexpr std::string_view kFilesAnnotation = "k8s.mesosphere.io/minionFiles";
// An operator's request to end the node's minion if it is idle, or to upgrade it if it is outdated.
// The scheduler removes the annotation once it has dealt with the request.
constexpr std::string_view kRetireAnnotation = "k8s.mesosphere.io/retire";
constexpr std::string_view kRetireIfIdle = "idle";
constexpr std::string_view kRetireIfOutdated = "outdated";
constexpr std::string_view kRetireByForce = "outdated-force";  // Even bare pods are evicted.
// These two are the same, but evict even where an upgrade in place is possible.
constexpr std::string_view kRetireByEviction = "outdated-evict";
constexpr std::string_view kRetireByForcedEviction = "outdated-evict-force";
constexpr bool asks_for_eviction(std::string_view value) {
  return value == kRetireByEviction || value == kRetireByForcedEviction;
}
constexpr bool asks_for_force(std::string_view value) {
  return value == kRetireByForce || value == kRetireByForcedEviction;
}
constexpr bool asks_for_upgrade(std::string_view value) {
  return value == kRetireIfOutdated || value == kRetireByForce || asks_for_eviction(value);
}
// `roll` keeps writing "REVISION TIME" here while it waits for the node. A request that has this
// lapses once it has stayed the same for kRetireLifetime, so a roll that is killed leaves no
// cordon.
constexpr std::string_view kRetireRenewedAnnotation = "k8s.mesosphere.io/retireRenewed";
constexpr Duration kRetireLifetime = 1min;
// What the node's minion runs. An upgrade in place changes these, and not its executor's id.
constexpr std::string_view kRevisionAnnotation = "k8s.mesosphere.io/revision";
constexpr std::string_view kMinionVersionAnnotation = "k8s.mesosphere.io/minionVersion";
// While that is outdated: a NodeUpgrade.
constexpr std::string_view kUpgradeAnnotation = "k8s.mesosphere.io/upgrade";
using contract::kUnreachableTaint;
constexpr std::string_view kUnfitTaint = "k8s.mesosphere.io/unfit";
constexpr std::string_view kDeactivatedTaint = "k8s.mesosphere.io/deactivated";
constexpr std::string_view kExcludedTaint = "k8s.mesosphere.io/excluded";
constexpr std::string_view kNoPodNetworkTaint = "k8s.mesosphere.io/no-pod-network";
constexpr std::string_view kOurTaints[] = {kUnfitTaint, kDeactivatedTaint, kExcludedTaint,
                                           kUnreachableTaint, kNoPodNetworkTaint};

// Set on the Lease that names the leader. See shell/leader_lease.h.
constexpr std::string_view kCertificateAnnotation = "k8s.mesosphere.io/certificate";
constexpr std::string_view kVersionAnnotation = "k8s.mesosphere.io/version";

// Appended to the message when the API server forbids a call.
constexpr const char* kApplyRbac =
    "; apply Minion's rbac.yaml, with this --scheduler-name in its resourceNames";

}  // namespace minion::scheduler
