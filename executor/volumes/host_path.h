// Volumes that are a path of the host's: hostPath, and the local PersistentVolumes of claims.
#pragma once

#include "common/kube/pod_volumes.h"

namespace minion::executor {

// Checks the path against its type, and makes it if the type allows that. It may block, on a
// network file system.
Result<> prepare_host_path(const kube::HostPathVolume& volume);

}  // namespace minion::executor
