// The Mesos master, for one framework in one role.
#pragma once

#include "cluster.h"
#include "scheduler/core/core.h"

namespace minion::simulation {

class Agent;

class Master {
 public:
  struct TaskView {
    mesos::Resources resources;
    mesos::TaskState latest = mesos::TaskState::kStaging;
    mesos::TaskState reported = mesos::TaskState::kStaging;  // That of the update in flight.
    std::string uuid;
    bool killed = false;
  };
  struct AgentView {
    enum class State { kConnected, kDisconnected, kAwaited, kUnreachable };

    Agent* link = nullptr;
    mesos::Agent info;
    std::map<mesos::TaskId, TaskView> tasks;
    std::optional<mesos::Executor> executor;
    std::map<mesos::ExecutorId, mesos::Executor> phantoms;  // Their exit was never heard of.
    bool brought_uncounted_tasks = false;  // When it registered, and they did not fit.
    State state = State::kConnected;
    TimePoint silent_since;
    std::vector<std::pair<mesos::Amounts, TimePoint>> filters;

    mesos::Resources allocated() const;
  };
  struct Subscriber {
    std::function<void(const mesos::SchedulerEvent&)> event;
    Callback lost;
  };

  explicit Master(Cluster& cluster);

  bool up() const { return up_; }
  void crash();
  void start();

  // For the scheduler.
  void subscribe(Subscriber subscriber);
  void send(const mesos::SchedulerCall& call);
  void hang_up();  // After the calls that are on their way.
  void drop_subscriber();
  scheduler::MasterState poll(bool with_executors) const;
  void rescind_an_offer();

  // For agents.
  void admit(AgentView agent);
  void lose(const mesos::AgentId& id);
  void forward(const mesos::TaskStatus& update, mesos::TaskState latest);
  void forward(const mesos::event::Message& message);
  void note_exit(const mesos::AgentId& id);

  const std::map<mesos::AgentId, AgentView>& agents() const { return agents_; }
  bool has_offers_out() const { return !offers_.empty(); }

 private:
  void obey(const mesos::call::Accept& accept);
  void obey(const mesos::call::Decline& decline);
  void obey(const mesos::call::Revive& revive);
  void obey(const mesos::call::Suppress& suppress);
  void obey(const mesos::call::Kill& kill);
  void obey(const mesos::call::Acknowledge& acknowledgement);
  void obey(const mesos::call::Reconcile& reconcile_call);
  void obey(const mesos::call::Shutdown& shutdown);
  void obey(const mesos::call::Message& message);

  void allocate();
  void rescind_offers(const mesos::AgentId& id);
  void give_up_in(Duration patience, const mesos::AgentId& id);
  void reconcile(const mesos::TaskId& task, const mesos::AgentId& id);
  void report(const mesos::TaskId& task, const mesos::AgentId& id, mesos::TaskState state,
              const char* reason);
  void tell(const mesos::SchedulerEvent& event);
  AgentView* connected(const mesos::AgentId& id);

  World& world_;
  bool up_ = true;
  std::map<mesos::AgentId, AgentView> agents_;
  std::map<mesos::OfferId, mesos::Offer> offers_;
  std::optional<Subscriber> subscriber_;
  bool suppressed_ = true;
  int offers_made_ = 0;
  Lifetime process_;
  Lifetime calls_;
  Lifetime events_;
  Alarm allocation_;
};

}  // namespace minion::simulation
