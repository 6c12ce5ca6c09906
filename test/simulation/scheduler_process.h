// Runs the scheduler's real core in the simulated cluster, in place of scheduler/shell.
#pragma once

#include <set>

#include "master.h"

namespace minion::simulation {

class SchedulerProcess {
 public:
  SchedulerProcess(Cluster& cluster, scheduler::Settings settings);
  ~SchedulerProcess();

 private:
  void subscribe();
  void poll_master();
  void decide();
  void write_nodes();
  // `work` runs in the API server, and returns the callback that handles the answer.
  void request(const std::function<Callback()>& work);

  void perform(const mesos::SchedulerCall& call);
  void perform(const scheduler::action::ListExecutors& request);
  void perform(const scheduler::action::Bind& bind);
  void perform(const scheduler::action::ReadPod& read);
  void perform(const scheduler::action::SetConditionFalse& change);
  void perform(const scheduler::action::Evict& eviction);
  void perform(const scheduler::action::FailPod& failure);
  void perform(const scheduler::action::DeletePod& deletion);
  void perform(const scheduler::action::RecordEvent& event);
  void perform(const scheduler::action::Nominate& nomination);
  void perform(const scheduler::action::Patch& patch);

  Cluster& cluster_;
  World& world_;
  scheduler::Core core_;
  Lifetime lifetime_;
  Lifetime subscription_;
  bool connected_ = false;
  bool subscribed_ = false;
  bool executors_wanted_ = false;
  bool polling_ = false;
  std::set<std::string> nodes_being_written_;
  Alarm next_decision_;
  Alarm next_poll_;
  Watch<Pod> pods_;
  Watch<Node> nodes_;
};

}  // namespace minion::simulation
