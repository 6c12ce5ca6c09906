#pragma once

#include <memory>

#include "common/kube/pod.h"

namespace minion::executor::server {

struct NodePod {
  std::shared_ptr<const kube::Pod> pod;
  kube::PodStatus status;  // The node's own, which may be ahead of the API server's.
  kube::Uid api_uid;       // Of the object that shows it: the pod, its mirror, or none.
  bool stopping = false;
};

}  // namespace minion::executor::server
