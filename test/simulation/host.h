// A machine: its Mesos agent, its container engine, and the minion.
#pragma once

#include <set>

#include "agent.h"
#include "engine.h"
#include "host_endpoints.h"
#include "supervisor.h"

namespace minion::simulation {

class Host {
 public:
  // The host's files go in `directory`. Only the pods' directories outlast a Mesos container.
  Host(Cluster& cluster, std::string host_name, std::string directory);
  ~Host();

  void start_minion(const mesos::Executor& executor);
  void destroy_minion();

  // Faults. Each mends itself after the time that is given.
  void restart_agent(Duration time);
  void crash_executor();
  void crash_minion();
  void cut_off(Duration time, bool from_master_only);
  enum class Return { kAsItWas, kWithNewId, kNever };
  void crash(Duration time, Return how);
  void expire_watch(const std::string& resource) { api_.expire_watches(resource); }

  bool reaches_master() const { return world_.now() >= master_cut_until_; }
  bool reaches_api() const { return cluster_.api.up && world_.now() >= api_cut_until_; }
  bool is_lost() const { return lost_; }
  Agent& agent() const { return *agents_.back(); }
  const std::optional<Supervisor>& supervisor() const { return supervisor_; }
  std::vector<kube::Uid> pods_with_files() const;
  std::vector<kube::Uid> pods_with_directories() const;
  // Those that had a directory when a minion ended, and no longer have what was in it.
  std::vector<kube::Uid> pods_that_lost_data() const;

  const std::string name;
  Engine engine;

 private:
  void boot_new_agent();
  void remove_files();
  void damage_a_task_record();

  Cluster& cluster_;
  World& world_;
  std::string directory_;
  std::vector<std::unique_ptr<Agent>> agents_;  // The master may still point to an earlier one.
  ApiEndpoint api_;
  AgentEndpoint agent_api_;
  std::optional<fakes::Machine> machine_;  // There while a Mesos container is.
  std::optional<Supervisor> supervisor_;
  std::string pods_dir_;
  std::set<kube::Uid> pods_with_data_;
  TimePoint master_cut_until_;
  TimePoint api_cut_until_;
  bool lost_ = false;
};

}  // namespace minion::simulation
