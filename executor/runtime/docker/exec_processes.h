// Ends a command that `docker exec` started, and all of its descendants. Docker has no such call.
#pragma once

#include "cgroups/tree.h"
#include "common/base/task.h"
#include "executor/runtime/types.h"

namespace minion::executor::docker {

// `cgroup` is the container's. No process outside the container is touched, even if the command's
// pid has passed to another. Once begun it cannot be cancelled.
Task<> end_exec(Loop& loop, cgroups::Tree tree, ContainerId container, std::string cgroup,
                pid_t command);

}  // namespace minion::executor::docker
