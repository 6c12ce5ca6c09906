// What this node refuses to run. No I/O.
#pragma once

#include <string>

#include "executor/pods/assignment.h"

namespace minion::executor {

// Names each field that cannot be honoured, or gives nothing.
std::string refusal_of(const kube::PodSpec& pod, bool allow_privileged);

struct Rejection {
  std::string reason;
  std::string message;
};

constexpr std::size_t kMostPodsOfANode = 110;

// Whether a new pod clashes with those that are here, in a kubelet's words. Under Mesos it must
// fit into its task, and otherwise into the node's capacity.
std::optional<Rejection> find_conflict(const Assignment& newcomer,
                                       const std::vector<const Assignment*>& admitted,
                                       contract::CpuAndMemory capacity);

// Applies runAsNonRoot.
Result<> check_user(const kube::SecurityContext& security, const Image& image);

}  // namespace minion::executor
