// What an executor is with or without Mesos: a container runtime, static pods and, once it has a
// name, a Kubernetes node with its pods.
#pragma once

#include "executor/dependencies.h"
#include "executor/eviction/eviction_manager.h"
#include "executor/network/pod_network.h"
#include "executor/report.h"
#include "executor/server/server.h"

namespace minion::executor {

class Node {
 public:
  // `task_store` is null without Mesos. `on_synced` is called after each sync of the pods.
  static Result<std::unique_ptr<Node>> open(Dependencies dependencies, Options options,
                                            TaskStore* task_store, Callback on_synced);

  // For use before take_identity(). The file holds the key too, and serves unless a flag names
  // another.
  void offer_serving_certificate(const std::string& file);

  // No pod runs before this. It is called once.
  void take_identity(const contract::NodeIdentity& identity, std::optional<kube::Config> api);

  // What Mesos could give one pod on this agent.
  void set_agent_capacity(contract::CpuAndMemory capacity);
  // The agent's whole mem resource. Pods are evicted while they and the minion use more.
  void set_agent_memory(Bytes memory) { agent_memory_ = memory; }

  // Stops and removes every pod. What still runs at the deadline is killed. The pods of CSI
  // drivers stop last, and have that much longer.
  void shut_down(WallTime deadline, Duration extra_time_for_drivers);
  bool is_empty() const;
  // What a new executor would now do for the second time, in words. Empty if there is nothing.
  std::string unfinished_work() const;

  // Compares all pods with their sources, on a later turn of the loop.
  void sync_soon();

  const Dependencies& dependencies() const { return dependencies_; }
  const Instance& instance() const { return dependencies_.instance; }
  const Options& options() const { return options_; }
  const Runtime& runtime() const { return *runtime_; }
  StaticPodSource& static_source() { return static_source_; }
  const ApiConnection* api() const { return api_.get(); }
  const PodManager* pod_manager() const { return pod_manager_.get(); }

  contract::DaemonReport report(const AgentConnection* agent,
                                std::vector<std::string> other_problems) const;

 private:
  Node(Dependencies dependencies, Options options, TaskStore* task_store, Callback on_synced);
  void join_network(const contract::NodeIdentity& identity);
  void update_network(bool pods_known);
  void runtime_changed();
  void sync();
  contract::Defaults static_defaults() const;
  std::vector<server::NodePod> pods_to_serve() const;
  std::string directory_of(const std::string& pod_key) const;

  Dependencies dependencies_;
  Options options_;
  TaskStore* task_store_;
  Callback on_synced_;
  std::string name_;
  std::optional<contract::CpuAndMemory> agent_capacity_;
  Bytes agent_memory_;
  std::optional<WallTime> shutdown_at_;
  Duration extra_time_for_drivers_{};
  Timer next_sync_;
  std::unique_ptr<Runtime> runtime_;
  StaticPodSource static_source_;
  std::unique_ptr<ApiConnection> api_;
  std::unique_ptr<PodNetwork> network_;
  std::unique_ptr<PodManager> pod_manager_;
  std::unique_ptr<eviction::EvictionManager> eviction_;
  std::unique_ptr<stats::Collector> stats_;
  std::unique_ptr<server::Server> server_;
};

}  // namespace minion::executor
