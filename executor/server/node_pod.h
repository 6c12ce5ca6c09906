#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "common/kube/pod.h"

namespace minion::executor::server {

// A pod as the node's API sees it.
struct NodePod {
  std::shared_ptr<const kube::Pod> pod;
  kube::PodStatus status;  // The node's own, which may be ahead of the API server's.
  kube::Uid api_uid;       // Of its object in the API server: the pod, its mirror, or none.
  bool stopping = false;
};

using ListPods = std::function<std::vector<NodePod>()>;

// Gives the directory of the pod that the API server has under that "NAMESPACE/NAME", or nothing.
using FindPodDirectory = std::function<std::string(const std::string& key)>;

}  // namespace minion::executor::server
