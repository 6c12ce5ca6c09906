// Reaching a container's processes from outside.
//
// A pid that the runtime reports may have been used again, or may belong to another PID namespace
// than ours. So a pid is trusted only if its cgroup is that container's, as Runtime::locate() gives
// it.
#pragma once

#include <sys/types.h>

#include <string>

#include "common/base/files.h"

namespace minion::executor {

bool runs_in(pid_t pid, const std::string& cgroup);

// A non-blocking TCP socket in the container's network namespace.
Result<Fd> open_socket_in(pid_t pid, const std::string& cgroup, int family);

}  // namespace minion::executor
