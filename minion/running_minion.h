// The process of `minion run`: its supervisor, and all that it holds besides.
#pragma once

#include "minion/run_options.h"
#include "minion/status/describe.h"
#include "minion/status/socket.h"
#include "minion/supervisor/daemonize.h"
#include "minion/supervisor/service_manager.h"
#include "minion/upgrade/upgrader.h"

namespace minion {

class RunningMinion {
 public:
  // `flags` give the same options without --config. There is a handover if the minion can be
  // upgraded in place.
  RunningMinion(RunOptions options, Arguments flags, std::optional<contract::Handover> handover);

  // `parent` is set if this process is a daemon.
  Result<> open(supervisor::Supervisor::Settings settings, Fd parent);
  int run();

 private:
  using Milestone = supervisor::Supervisor::Milestone;

  bool is_on_trial() const { return handover_ && handover_->on_trial; }
  Result<> take_lock();
  Result<> open_daemon_output(Fd parent);
  Result<> open_supervisor(supervisor::Supervisor::Settings settings);
  Result<> open_to_operators();
  void on_milestone(Milestone milestone);
  status::SupervisorSnapshot snapshot() const;
  Json describe() const;

  const RunOptions options_;
  const Arguments flags_;
  std::optional<contract::Handover> handover_;  // Until the upgrader takes it.
  const std::string root_dir_;
  const TimePoint started_at_ = Clock::now();

  // These are in the order in which they are acquired.
  Loop loop_;
  supervisor::ServiceManager service_manager_{loop_};
  Fd lock_;
  std::optional<supervisor::DaemonOutput> daemon_output_;
  Fd executors_handover_;
  std::unique_ptr<supervisor::Supervisor> supervisor_;
  std::optional<upgrade::Upgrader> upgrader_;
  std::optional<supervisor::ReportSender> trial_reports_;
  supervisor::PidFile pid_file_;
  std::unique_ptr<status::Server> status_;
};

}  // namespace minion
