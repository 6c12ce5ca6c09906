// A Mesos agent that checkpoints. What it holds outlasts its process, as does its executor.
#pragma once

#include <deque>
#include <set>

#include "common/mesos/executor_api.h"
#include "master.h"

namespace minion::simulation {

class Agent {
 public:
  struct HeldTask {
    mesos::call::TaskInfo info;
    mesos::TaskState latest = mesos::TaskState::kStaging;
    mesos::TaskState reported = mesos::TaskState::kStaging;
    std::string reported_uuid;
    std::deque<mesos::TaskStatus> updates;  // The first is in flight.
    std::set<std::string> uuids;
    bool queued = false;  // For the executor's first subscription.
  };
  struct Subscriber {
    std::function<void(const mesos::to_executor::Event&)> event;
    Callback lost;
  };

  Agent(Cluster& cluster, Host& host, mesos::Agent info);

  bool up() const { return up_; }
  void crash();
  void start();
  void lose_master();

  // For the master.
  void hear(const std::function<void(Agent&)>& message);
  void hear_of_launch(const std::function<void(Agent&)>& message);
  void launch(const mesos::call::TaskInfo& task, const mesos::Executor& executor, bool is_new);
  void kill(const mesos::TaskId& id);
  void acknowledge(const mesos::call::Acknowledge& acknowledgement);
  void shut_down(const mesos::ExecutorId& id);
  void pass_on(const mesos::call::Message& message);
  void resend();

  // For the executor. What it is told between subscriptions is lost.
  void subscribe(Subscriber subscriber, const std::set<mesos::TaskId>& tasks,
                 const std::vector<mesos::TaskStatus>& updates);
  void unsubscribe();
  void send(const mesos::TaskStatus& update);
  void send_message(const std::string& data);
  // The Mesos container has ended.
  void note_exit(const char* reason = "REASON_EXECUTOR_TERMINATED");

  bool has_had_delayed_launches() const { return has_had_delayed_launches_; }
  const mesos::AgentId& id() const { return info_.id; }
  const std::map<mesos::TaskId, HeldTask>& tasks() const { return tasks_; }

 private:
  struct Run {
    mesos::Executor executor;
    bool has_subscribed = false;
    bool has_reported = false;
    bool terminating = false;
    bool exited = false;  // While the agent was down.
  };

  void register_soon();
  void take(const mesos::TaskStatus& update);
  void record(mesos::TaskStatus update);
  void end_task(const mesos::TaskId& id, mesos::TaskState state, const char* reason,
                const char* message = "");
  void forward(const HeldTask& task);
  void tell(const mesos::to_executor::Event& event);
  void deliver(HeldTask& task);

  Cluster& cluster_;
  World& world_;
  Host& host_;
  mesos::Agent info_;
  bool up_ = true;
  bool registered_ = false;
  bool has_had_delayed_launches_ = false;
  std::map<mesos::TaskId, HeldTask> tasks_;
  std::optional<Run> run_;
  std::vector<std::function<void(Agent&)>> delayed_;  // The launches of a partition.
  std::optional<Subscriber> subscriber_;
  Lifetime from_master_;
  Lifetime to_master_;
  Lifetime from_executor_;
  Lifetime to_executor_;
  Lifetime run_timers_;
  Alarm retry_;
};

}  // namespace minion::simulation
