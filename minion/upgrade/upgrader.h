// Moves a supervisor to the revision that its executor has staged.
//
// Mesos ends every pod when the supervisor's process ends, so that process never runs a program
// which has not yet proved itself:
//   1. The executor has exited, and the supervisor has killed the proxy. The pods run on.
//   2. It starts the new `minion run` as its child, on trial. That starts an executor and a proxy.
//   3. At the verdict it ends those three.
//   4. If they are accepted, it execs the new program, which starts its children anew. If not, it
//      starts its own children again, and its executor tells the scheduler why.
#pragma once

#include "common/base/task.h"
#include "common/contract/handover.h"
#include "minion/supervisor/supervisor.h"
#include "minion/upgrade/trial.h"

namespace minion::upgrade {

class Upgrader {
 public:
  struct Settings {
    std::string sandbox;
    std::string agent_endpoint;
    std::string log_path;  // For the output of a supervisor on trial.
    logrotate::Policy logs;
    int root_lock = -1;
    int executors_handover = -1;  // The descriptor from which each new executor reads it.
  };

  // The supervisor must outlive it.
  Upgrader(Loop& loop, supervisor::Supervisor& supervisor, contract::Handover handover,
           Settings settings);

  // For when the supervisor has been suspended. It either resumes the supervisor, or replaces this
  // process.
  void begin();
  void minion_stopping() { changed_.notify(); }
  // A process that is neither the executor nor the proxy has ended, and is not yet reaped.
  void process_ended(pid_t pid, const supervisor::Exit& exit);

  // What the minion on trial would answer `minion status`. Null if there is none.
  const Json& status_on_trial() const { return last_report_.status; }

 private:
  Task<> upgrade();
  Task<Result<>> try_out(const contract::UpgradeOrder& order);
  Task<Result<>> await_verdict();
  Task<> end_trial();
  Task<> wait_for_children_to_end();
  void take_report();
  contract::Shortcomings own_shortcomings() const;
  Error become(const contract::UpgradeOrder& order);
  void go_back(const contract::UpgradeOrder& order, const Error& cause);

  Loop& loop_;
  supervisor::Supervisor& supervisor_;
  contract::Handover handover_;
  const Settings settings_;
  const contract::StagingArea area_;
  std::optional<supervisor::ChildProcess> process_;
  std::optional<Trial> trial_;
  std::optional<supervisor::Exit> exit_;
  TrialReport last_report_;
  Wakeup changed_;
  Job job_;
};

}  // namespace minion::upgrade
