// What this node refuses to run. No I/O.
#pragma once

#include <string>

#include "executor/pods/desired_pod.h"
#include "executor/runtime/images.h"

namespace minion::executor {

// The first names each field that cannot be honoured, or returns an empty string. The second judges
// each ephemeral container alone, by name, since one can never be taken out of its pod again.
std::string refusal_of(const kube::PodSpec& pod, bool allow_privileged);
StringMap ephemeral_refusals_of(const kube::PodSpec& pod, bool allow_privileged);

struct Rejection {
  std::string reason;
  std::string message;
};

constexpr std::size_t kMostPodsOfANode = 110;

// Whether a new pod clashes with those that are here, in a kubelet's words. Unless Mesos has
// made room for it, it must also fit into the node's capacity.
std::optional<Rejection> find_conflict(const DesiredPod& newcomer,
                                       const std::vector<const DesiredPod*>& admitted,
                                       contract::CpuAndMemory capacity);

// Whether the pod has rules about its node that no scheduler has applied, since it came with a
// nodeName. A scheduler's choice stands: it may know newer labels than this node does.
bool has_unchecked_affinity(const kube::Pod& pod);
std::optional<Rejection> check_affinity(const kube::PodSpec& pod, const kube::Meta& node);

// Applies runAsNonRoot.
Result<> check_user(const kube::SecurityContext& security, const Image& image);

}  // namespace minion::executor
