// Gathers all that the runtime needs to make a sandbox or a container: volumes, the image, the
// environment and the security settings. It records events as it goes.
//
// The references must outlive the tasks.
#pragma once

#include "executor/pods/containers/start_error.h"
#include "executor/pods/node_context.h"
#include "executor/volumes/pod_volumes.h"

namespace minion::executor {

Task<StartResult<SandboxConfig>> prepare_sandbox(const NodeContext& node, PodVolumes& volumes,
                                                 const PodContext& context,
                                                 const ContainerIdentity& identity,
                                                 std::vector<kube::ContainerPort> ports);

Task<StartResult<ContainerConfig>> prepare_container(const NodeContext& node, PodVolumes& volumes,
                                                     const PodContext& context,
                                                     const ContainerIdentity& identity);

}  // namespace minion::executor
