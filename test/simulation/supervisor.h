// Stands in for a minion's supervisor, which restarts the real executor and upgrades it in place.
// The verdict of a trial comes from the real code.
#pragma once

#include "minion/upgrade/trial.h"
#include "test/fakes/machine.h"
#include "world.h"

namespace minion::simulation {

class Supervisor {
 public:
  // It starts the executor. `on_end` is called when the minion ends by itself.
  Supervisor(World& world, std::string host, fakes::Machine& machine,
             const mesos::Executor& executor, Callback on_end);

  // Returns false if no executor runs just now. Otherwise another soon starts.
  bool crash_executor();

  // The one that was accepted last.
  const std::string& revision() const { return revision_; }
  bool is_upgrading() const { return trial_.has_value(); }
  // Zero unless an upgrade has named it.
  Millicpu cpu_needed() const;

 private:
  void start_executor();
  void kill_executor();
  void executor_exited(int code);
  void begin_trial();
  void follow_trial();
  void end_trial(const Result<>& verdict);

  World& world_;
  std::string host_;
  fakes::Machine& machine_;
  Callback on_end_;
  std::string revision_;
  std::optional<fakes::SimulatedLoop> loop_;
  std::unique_ptr<Daemon> executor_;
  std::optional<upgrade::Trial> trial_;
  Lifetime timers_;
};

}  // namespace minion::simulation
