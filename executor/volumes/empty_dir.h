// emptyDir volumes.
#pragma once

#include "executor/pods/config/downward_api.h"

namespace minion::executor {

// Makes one on disk, unless it exists. `group` is the pod's fsGroup.
Result<> make_empty_dir(const std::string& path, std::optional<std::int64_t> group);

// The size of one in memory: the least of the volume's limit, the pod's, and the node's memory.
Bytes tmpfs_size(const PodContext& context, const kube::EmptyDirVolume& volume);

}  // namespace minion::executor
