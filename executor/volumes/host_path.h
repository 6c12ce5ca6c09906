// Volumes that are a path of the host's: hostPath, and the local PersistentVolumes of claims. These
// may block, on a network file system.
#pragma once

#include "common/kube/claims.h"
#include "common/kube/pod_spec.h"

namespace minion::executor {

// Checks the path against its type, and makes it if the type allows that.
Result<> prepare_host_path(const kube::HostPathVolume& volume);

// The same, and it gives a local volume to the pod's fsGroup.
Result<> prepare_claimed_path(const kube::PersistentVolume& volume,
                              const kube::PodSecurity& security, bool read_only);

}  // namespace minion::executor
