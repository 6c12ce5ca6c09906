// Reaching a container's processes from outside.
//
// A pid that the runtime reports may have been used again, or may belong to another PID namespace
// than ours. So a pid is trusted only if its cgroup is that container's.
#pragma once

#include "common/base/files.h"
#include "executor/runtime/types.h"

namespace minion::executor {

bool runs_in(pid_t pid, const ContainerId& container);

// A non-blocking TCP socket in the container's network namespace.
Result<Fd> open_socket_in(pid_t pid, const ContainerId& container, int family);

}  // namespace minion::executor
