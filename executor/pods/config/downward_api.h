// The downward API: what a pod may learn about itself.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/contract/resources.h"
#include "common/kube/pod.h"

namespace minion::executor {

// A pod, as it runs on this node.
struct PodContext {
  std::shared_ptr<const kube::Pod> pod;
  std::string host_ip;
  std::string pod_ip;
  contract::Defaults defaults = contract::kNoDefaults;
  contract::CpuAndMemory node_capacity;  // What a container without limits is told.
  Bytes node_disk;
  bool has_recursive_read_only = false;  // The host can make such mounts.
};

Result<std::string> resolve(const PodContext& context, const kube::FieldRef& ref);

// `asker` is the container that a reference means when it names none.
Result<std::string> resolve(const PodContext& context, const kube::ResourceRef& ref,
                            std::string_view asker);

}  // namespace minion::executor
