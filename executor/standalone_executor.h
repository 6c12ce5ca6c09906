// The executor without Mesos. Its pods outlive it, so that a restart or an upgrade harms none.
#pragma once

#include "common/contract/daemon.h"
#include "executor/dependencies.h"
#include "executor/options.h"

namespace minion::executor {

Result<std::unique_ptr<Daemon>> start_standalone(Dependencies dependencies, Options options,
                                                 Daemon::OnExit on_exit);

}  // namespace minion::executor
