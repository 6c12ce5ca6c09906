// The last UsageReport of each executor: what its pods use, and the extension tasks that it asks
// for. Nothing is lost with a report or with the scheduler, since executors repeat them.
#pragma once

#include "scheduler/core/agents/agent_table.h"

namespace minion::scheduler {

struct TrackedRequest : contract::ExtensionRequest {
  bool granted = false;  // Its task has reached the executor.
  TimePoint not_before;  // A launch that does not reach the executor is repeated then.
  Backoff retries{10s, 2min};
  std::optional<TimePoint> open_since;
};

struct AgentUsage {
  TimePoint received;
  std::vector<contract::OwnerUsage> owners;
  std::vector<TrackedRequest> requests;  // The most pressing first.

  // For both, `owner` is empty for the minion, and the result is null if the report has none.
  const contract::OwnerUsage* usage_of(const kube::Uid& owner) const;
  const TrackedRequest* request_of(const kube::Uid& owner, int port = 0) const;
};

class UsageTable {
 public:
  UsageTable(Context& context, const AgentTable& agents, const PodTable& pods,
             const TaskTable& tasks, OfferPool& offers)
      : context_(context), agents_(agents), pods_(pods), tasks_(tasks), offers_(offers) {}

  const AgentUsage* find(const mesos::AgentId& agent) const { return find_in(reports_, agent); }
  // Whether a task is to be launched for the request, as soon as an offer has room.
  bool is_open(const TrackedAgent& agent, const TrackedRequest& request) const;
  bool has_open_requests() const { return !open_.empty(); }
  bool has_open_requests(const mesos::AgentId& agent) const { return open_.contains(agent); }
  // Whether offers must keep coming for the open requests.
  bool wants_offers() const { return revived_ && has_open_requests(); }

  // Keeps only what concerns that executor and the pods whose tasks it has.
  void update(const mesos::AgentId& agent_id, const mesos::ExecutorId& executor,
              contract::UsageReport report);
  void task_launched(const TrackedAgent& agent, const contract::Extension& extension);
  // Works out which of its requests are open. Call it after launching tasks for them.
  void review(const TrackedAgent& agent);
  void task_reported(const mesos::TaskStatus& status);

  // Drops what executors have stopped repeating, and asks for offers if that is due.
  void refresh();
  TimePoint next_refresh() const;

 private:
  const TrackedTask* task_of_owner(const TrackedAgent& agent, const kube::Uid& owner) const;
  TrackedRequest* find_request(const mesos::AgentId& agent, const contract::Extension& extension);
  void make_room_for(const TrackedAgent& agent, const TrackedRequest& request);

  Context& context_;
  const AgentTable& agents_;
  const PodTable& pods_;
  const TaskTable& tasks_;
  OfferPool& offers_;

  std::unordered_map<mesos::AgentId, AgentUsage> reports_;
  DelayingQueue<mesos::AgentId> expiries_;
  // For each agent that has open requests, their tokens as of its last report or launch.
  std::unordered_map<mesos::AgentId, std::vector<std::string>> open_;
  bool revive_wanted_ = false;
  bool revived_ = false;
  TimePoint next_revive_;
};

}  // namespace minion::scheduler
