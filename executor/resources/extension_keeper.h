// Makes Mesos's count follow what the node's pods and the minion use and are promised. It samples
// their memory, asks the scheduler for extension tasks, and says which of those may end.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "executor/node/node.h"
#include "executor/resources/extension_plan.h"
#include "executor/resources/port_keeper.h"
#include "executor/resources/usage_history.h"

namespace minion::executor {

class ExtensionKeeper {
 public:
  // `send` takes a message for the scheduler.
  ExtensionKeeper(Node& node, const TaskStore& task_store,
                  std::function<void(std::string_view message)> send);

  // No decision is made for the minion before this.
  void subscribed(const mesos::Amounts& executor_resources);

  // For a revision that needs more than the ExecutorInfo has.
  void set_minion_needs(contract::MinionNeeds needs);
  // What Mesos does not yet hold of those, in words. Empty if it holds all.
  std::string what_minion_lacks() const;

  // Call it after each sync of the node's pods, and before is_surplus().
  void update(bool shutting_down);
  bool is_surplus(const mesos::TaskId& task) const { return surplus_.contains(task); }

  std::vector<contract::OwnerUsage> usage() const;

 private:
  struct Owner {
    UsageHistory history;
    ResourceUsage measured;
    contract::OwnerUsage usage;
    std::optional<ExtensionPlan::Request> request;
    std::string token;
    TimePoint requested_at;
  };

  void sample();
  contract::CpuAndMemory size_beyond_executors() const;
  std::map<kube::Uid, OwnerFacts> gather(const Holdings& holdings) const;
  void decide(const kube::Uid& uid, OwnerFacts facts);
  void give_back_unowned(const Holdings& holdings);
  std::vector<contract::ExtensionRequest> requests() const;
  void report();

  Node& node_;
  Loop& loop_;
  const TaskStore& task_store_;
  std::function<void(std::string_view message)> send_;
  Random random_;
  std::optional<mesos::Amounts> executor_resources_;
  contract::CpuAndMemory minion_size_;
  PortKeeper ports_;
  bool shutting_down_ = false;
  std::map<kube::Uid, Owner> owners_;  // The minion has an empty UID.
  std::set<mesos::TaskId> surplus_;
  contract::UsageReport reported_;
  TimePoint reported_at_;
  ResourceUsage total_when_measured_;
  TimePoint measured_at_;
  Timer next_sample_;
  Timer next_report_;
};

}  // namespace minion::executor
