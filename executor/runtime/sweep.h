// Clearing up after the Mesos instances that have died on this host.
//
// Mesos kills such an instance's processes, but knows nothing of Docker's records, the volumes, or
// the cgroups that Docker made in other hierarchies. An instance without Mesos is never swept,
// since its pods are meant to outlive it.
#pragma once

#include "cgroups/tree.h"
#include "common/docker/client.h"
#include "executor/runtime/labels.h"

namespace minion::executor {

// Leaves word of a Mesos instance in the runtime directory, for when it dies with no container.
Result<> register_for_sweeping(const Owner& owner);

// Fails only if Docker does not answer. What cannot be removed is logged, and left for next time.
Task<Result<>> sweep(docker::Client& docker, const Result<cgroups::Tree>& tree, Instance self);

}  // namespace minion::executor
