// The executor under Mesos: a Node whose pods are tasks. It sends the tasks' updates, and decides
// when the process exits.
#pragma once

#include "common/contract/daemon.h"
#include "common/mesos/executor_api.h"
#include "executor/dependencies.h"
#include "executor/options.h"

namespace minion::executor {

// `mesos_sandbox` is the directory that the agent has made for this run of the executor.
Result<std::unique_ptr<Daemon>> start_under_mesos(Dependencies dependencies, Options options,
                                                  mesos::ExecutorEnvironment self,
                                                  const std::string& mesos_sandbox,
                                                  Daemon::OnExit on_exit);

// How a shutdown fits into Mesos's grace period, after which everything gets SIGKILL.
struct ShutdownPlan {
  Duration kill_after;  // Containers that still run are killed.
  Duration exit_after;  // The executor exits, done or not, so that the supervisor can too.

  // The drivers unmount the volumes of the containers that were killed, and are then killed too.
  Duration extra_time_for_drivers() const { return (exit_after - kill_after) * 2 / 3; }
};

ShutdownPlan plan_shutdown(Duration grace);

}  // namespace minion::executor
