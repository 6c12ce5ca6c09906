// Annotations, labels and messages that more than one of Minion's programs knows. Users script
// against these, so they never change.
#pragma once

#include <string_view>

namespace minion::contract {

constexpr std::string_view kPrefix = "k8s.mesosphere.io/";

// On a pod, written by the scheduler as it binds.
constexpr std::string_view kTaskIdAnnotation = "k8s.mesosphere.io/taskId";
constexpr std::string_view kAgentIdAnnotation = "k8s.mesosphere.io/slaveId";
constexpr std::string_view kOfferIdAnnotation = "k8s.mesosphere.io/offerId";
constexpr std::string_view kExecutorIdAnnotation = "k8s.mesosphere.io/executorId";
constexpr std::string_view kBindingHostAnnotation = "k8s.mesosphere.io/bindingHost";

// On a Node that a scheduler made: that scheduler's name.
constexpr std::string_view kSchedulerAnnotation = "k8s.mesosphere.io/scheduler";

// On a Node whose agent the master has lost. It and its pods are then not Ready, for this reason.
constexpr std::string_view kUnreachableTaint = "k8s.mesosphere.io/unreachable";
constexpr const char* kUnreachableReason = "MesosAgentUnreachable";
constexpr const char* kUnreachableMessage = "the Mesos master has lost the node's agent";

// On a static pod.
constexpr std::string_view kStaticPodFileAnnotation = "k8s.mesosphere.io/staticPodFilename";

constexpr std::string_view kServiceNameLabel = "kubernetes.io/service-name";
constexpr std::string_view kManagedByLabel = "endpointslice.kubernetes.io/managed-by";
// The value of that label on the scheduler's host-port slices.
constexpr std::string_view kEndpointSliceManager = "k8s.mesosphere.io";

}  // namespace minion::contract
