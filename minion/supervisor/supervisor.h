// Runs the children as Supervision decides. A process has one at most: it takes over the signals,
// and reaps every child of the process.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "logrotate/policy.h"
#include "minion/supervisor/child_process.h"
#include "minion/supervisor/supervision.h"

namespace minion::supervisor {

std::string log_path(const std::string& root_dir, std::string_view name);

class Supervisor {
 public:
  struct Settings {
    std::string root_dir;
    Command executor;
    std::optional<Command> proxy;
    Timeouts timeouts;
    logrotate::Policy logs;
    // If so, being told to stop means only that the trial is over, and the pods are left running.
    bool on_trial = false;
    bool executor_has_run = false;  // Under the supervisor that this one replaces.
  };

  enum class Milestone { kReady, kReloading, kReloaded, kSuspended, kStopping };
  using OnMilestone = std::function<void(Milestone)>;

  // Opens the logs. No child starts before run().
  static Result<std::unique_ptr<Supervisor>> open(Loop& loop, const Settings& settings,
                                                  OnMilestone on_milestone);
  Supervisor(Loop& loop, const Settings& settings, OnMilestone on_milestone);

  // Runs the loop until every child is gone for good, and gives the minion's exit code.
  int run();
  // Starts the children again after kSuspended.
  void resume() { carry_out(supervision_.resume(Clock::now())); }

  // Hears of the other processes that it reaps.
  std::function<void(pid_t, const Exit&)> on_other_exit;

  const Supervision& supervision() const { return supervision_; }
  ChildInfo info(Role role) const { return process(role).info(); }

 private:
  ChildProcess& process(Role role) const { return *processes_.at(index_of(role)); }
  Result<> add_process(Role role, const Command& command, const Settings& settings);
  void on_signal(int signal, pid_t sender);
  void on_exit(pid_t pid, const Exit& exit);
  void child_ended(Role role, const Exit& exit);
  void log_exit(const Child& before, const Child& after) const;
  void carry_out(const Actions& actions);
  void carry_out(const Action& action);
  bool executor_is_ready() const;
  void announce();

  Loop& loop_;
  OnMilestone on_milestone_;
  const bool on_trial_;
  bool trial_is_over_ = false;
  Random random_ = Random::from_entropy();
  Supervision supervision_;
  std::vector<std::unique_ptr<ChildProcess>> processes_;
  bool announced_ready_ = false;
  bool announced_stopping_ = false;
  Timer timer_;
  SignalWatch signals_;
};

}  // namespace minion::supervisor
