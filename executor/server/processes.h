// Reaching a container's processes from outside.
//
// Docker's pids may have been used again, or be of another PID namespace than ours. So each is
// believed only if its cgroup is that container's.
#pragma once

#include "common/base/files.h"
#include "executor/runtime/container.h"

namespace minion::executor::server {

bool runs_in(pid_t pid, const ContainerId& container);

// A non-blocking TCP socket in the container's network namespace.
Result<Fd> open_socket_in(pid_t pid, const ContainerId& container, int family);

}  // namespace minion::executor::server
