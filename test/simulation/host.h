// A machine: its Mesos agent, its Docker, and the minion whose supervisor restarts the executor.
#pragma once

#include "agent.h"
#include "docker.h"

namespace minion::simulation {

class ExecutorProcess;

// What outlasts an executor's process, and goes with the Mesos container.
struct Sandbox {
  StringMap task_records;
  std::set<kube::Uid> pod_files;
  std::optional<WallTime> shutdown_began;
};

class Host {
 public:
  Host(Cluster& cluster, std::string host_name);
  ~Host();

  void start_minion();
  void destroy_minion();

  // Faults. Each mends itself after the time that is given.
  void restart_agent(Duration time);
  void crash_executor();
  void crash_minion();
  void cut_off(Duration time, bool from_master_only);
  enum class Return { kAsItWas, kWithNewId, kNever };
  void crash(Duration time, Return how);

  bool reaches_master() const { return world_.now() >= master_cut_until_; }
  bool reaches_api() const { return cluster_.api.up && world_.now() >= api_cut_until_; }
  bool is_lost() const { return lost_; }
  Agent& agent() const { return *agents_.back(); }

  const std::string name;
  Docker docker;
  std::optional<Sandbox> sandbox;

 private:
  void boot_new_agent();
  void run_executor();

  Cluster& cluster_;
  World& world_;
  std::vector<std::unique_ptr<Agent>> agents_;  // The master may still point to an earlier one.
  std::unique_ptr<ExecutorProcess> executor_;
  Life supervisor_;
  TimePoint master_cut_until_;
  TimePoint api_cut_until_;
  bool lost_ = false;
};

}  // namespace minion::simulation
