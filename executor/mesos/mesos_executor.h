// The executor under Mesos: a Node whose pods are tasks.
#pragma once

#include "executor/executor.h"

namespace minion::executor {

Result<std::unique_ptr<Daemon>> start_under_mesos(Loop& loop, Options options,
                                                  Daemon::OnExit on_exit);

// How a shutdown fits into Mesos's grace period, after which everything gets SIGKILL.
struct ShutdownPlan {
  Duration kill_after;  // Containers that still run are killed.
  Duration exit_after;  // The executor leaves, done or not, so that the supervisor can too.
};

ShutdownPlan plan_shutdown(Duration grace);

}  // namespace minion::executor
