// The main loop of `minion executor` and `minion proxy`, with a supervisor or without.
#pragma once

#include <functional>
#include <memory>

#include "common/base/loop.h"
#include "common/contract/daemon.h"
#include "minion/supervisor/role.h"

namespace minion::supervisor {

using StartDaemon = std::function<Result<std::unique_ptr<Daemon>>(Loop&, Daemon::OnExit)>;

// Runs the daemon until it ends, and gives the process's exit code.
int run_daemon(Role role, const StartDaemon& start);

}  // namespace minion::supervisor
