// Drives a Core. The test plays the API server, the master and the clock.
#pragma once

#include <gmock/gmock.h>

#include "scheduler/core/core.h"
#include "support/results.h"

namespace minion::scheduler {

// JSON in which strings may be in single quotes.
Json json(std::string text);

// `spec` and `metadata` are members of those objects. The pod's UID is its name.
Json pod_json(const std::string& name, const std::string& spec = "",
              const std::string& metadata = "", const std::string& status = "");

// The `spec` of a pod with one container that has these members.
std::string container(const std::string& members);
std::string requests(const std::string& cpu, const std::string& memory = "64Mi");

mesos::ResourceGroup resource_group(std::int64_t cpus, std::int64_t mebibytes_of_memory,
                                    const std::string& role = "");

// Its id and host name are `name`. It has 8 CPUs, 8 GiB, 1 GiB of disk and ports 31000-31009.
mesos::Agent agent(const std::string& name, StringMap attributes = {});

// As the first release had them by default: Docker's bridge, and host-port endpoints.
Settings test_settings();
Settings settings_for_network(const std::string& network, bool host_port_endpoints = false);

struct Launch {
  mesos::AgentId agent;
  mesos::call::TaskInfo task;
  contract::Placement placement;
};

class CoreHarness {
 public:
  // Subscribes, and registers the Nodes.
  explicit CoreHarness(std::vector<mesos::Agent> cluster = {agent("a")},
                       Settings settings = test_settings(),
                       std::vector<Plugin> plugins = all_plugins());

  // Each of these feeds the core and lets it decide.
  void put_pod(const Json& pod);
  void delete_pod(const std::string& name);
  void change_node(const std::string& name, const std::function<void(Node&)>& change);
  void delete_node(const std::string& name);
  void event(const mesos::SchedulerEvent& event);
  void update(const Launch& launch, mesos::TaskStatus status);
  void poll_master();
  void pass(Duration time);
  void decide();

  // Each adds the object, or replaces the one of its name.
  void put_service(const std::string& name, const std::string& spec);
  template <class T>
  void put_storage(T object) {
    core_->storage_changed<T>(nullptr, std::make_shared<const T>(std::move(object)), now_);
    decide();
  }
  template <class T>
  void remove_storage(T object) {
    core_->storage_changed<T>(std::make_shared<const T>(std::move(object)), nullptr, now_);
    decide();
  }
  void put_claim(const Json& claim);
  void put_volume(const Json& volume);
  void put_class(const Json& storage_class);
  void put_budget(const std::string& name, const std::string& app, int allowed);

  // Waits out the time for offers, and then polls the master. Returns the pods that are evicted.
  std::vector<std::string> evictions(Duration after = 6s);
  void answer_eviction(const std::string& name, const Result<>& outcome = {});

  // Offers every agent's resources that no launch has taken, to that role.
  void offer(const std::string& role = "*");

  // Creates the pod and sends offers. Returns the node of its launch, or else the reason why it
  // waits.
  std::string place(const Json& pod);

  // Takes a pod as far as bound, running and acknowledged.
  Launch run(const std::string& name, const std::string& spec = "");
  // The same for a pod that must fit, which is then ready and has the Binding's annotations.
  Launch settle(Json pod);
  void bind(const Launch& launch, Json pod);
  // As when a deleted pod has stopped.
  void end(const Launch& launch);
  void show_bound(const Launch& launch, const std::string& spec = "",
                  const std::string& status = "");

  // A new core, which is told of the pods, Nodes and Services and subscribes.
  void restart(Settings settings = test_settings());
  void subscribe();

  // These two remove and return the actions of one kind so far.
  template <class T>
  std::vector<T> take() {
    std::vector<T> taken;
    std::erase_if(actions_, [&](const Action& action) {
      const T* found = nullptr;
      if constexpr (std::is_constructible_v<mesos::SchedulerCall, T>) {
        if (const auto* call = std::get_if<mesos::SchedulerCall>(&action)) {
          found = std::get_if<T>(call);
        }
      } else {
        found = std::get_if<T>(&action);
      }
      if (found != nullptr) taken.push_back(*found);
      return found != nullptr;
    });
    return taken;
  }
  // Leaves out a minion task that goes with other tasks. That one is in `minion_tasks`, and starts
  // and ends with its executor unless the test says otherwise.
  std::vector<Launch> take_launches();
  std::string last_warning(const std::string& subject) const;
  void forget_actions() { actions_.clear(); }

  Core& core() { return *core_; }
  TimePoint now() const { return now_; }
  PodPointer pod(const std::string& name) const { return pods_.at(name); }
  NodePlan plan(const std::string& node) const;

  std::vector<mesos::Agent> agents;
  std::map<mesos::AgentId, mesos::Executor> executors;
  mesos::AgentExecutors phantoms;                 // The master lists these too.
  std::map<mesos::AgentId, Launch> minion_tasks;  // Those that have not ended.
  std::map<std::string, NodePointer> nodes;
  std::map<mesos::AgentId, mesos::Resources> held_by_others;
  std::vector<mesos::MaintenanceWindow> windows;  // The time is always WallTime() + 24h.

 private:
  void register_nodes();
  void follow_executor(const mesos::AgentId& id, const mesos::TaskStatus& cause);
  void end_minion_tasks_without_executors();
  bool is_phantom(const mesos::ExecutorId& id) const;
  mesos::Resources used_on(const mesos::AgentId& id) const;

  std::vector<Plugin> plugins_;
  Random random_{1};
  std::unique_ptr<Core> core_;
  TimePoint now_ = TimePoint() + 1h;
  TimePoint next_;
  int serial_ = 0;
  std::map<std::string, PodPointer> pods_;
  std::map<std::string, ServicePointer> services_;
  std::map<mesos::TaskId, std::pair<mesos::AgentId, mesos::Resources>> in_use_;
  std::vector<Action> actions_;
  std::map<std::string, action::Evict> evictions_;  // By the name of the pod.
  std::map<std::string, std::string> warnings_;
};

}  // namespace minion::scheduler
