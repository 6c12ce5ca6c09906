// Keeps this node's object current, records its events, and renews its Lease.
#pragma once

#include "common/kube/events.h"
#include "common/kube/informer.h"
#include "executor/node/node_status.h"

namespace minion::executor {

class NodeReporter {
 public:
  // `on_node` is called when the Node appears, goes or changes, and when its volumes in use have
  // been stored.
  NodeReporter(kube::Client& client, kube::EventRecorder& events, NodeFacts facts,
               Callback on_node);

  // No status is written before the first call, so that a restart does not flap the node.
  void set_runtime(std::string version, std::string problem);
  void set_pressure(Pressure pressure);
  void set_network_conditions(std::vector<kube::Condition> conditions);
  void set_volumes_in_use(VolumeNames volumes);

  // Whether the API server surely has the volume as in use. The watch cannot tell, since it may
  // have yet to show a write that took the volume off the list.
  bool has_reported_in_use(const std::string& volume) const { return reported_.contains(volume); }
  bool has_reported_volumes() const {
    return reported_ == facts_.volumes_in_use && !writing_volumes_;
  }

  // Without Mesos, a minion must keep off the Node of a Mesos agent on the same host, or that
  // agent's pods would run twice. So this is false until the Node is known not to be an agent's.
  bool node_is_ours() const;

  // Whether the Node last said that the master has lost the agent. This outlasts the Node,
  // which the scheduler deletes if the agent stays away.
  bool agent_unreachable() const { return agent_unreachable_; }

  // Null until the watch shows it.
  std::shared_ptr<const NodeObject> node() const { return nodes_.find(facts_.identity.name); }
  kube::Uid node_uid() const;
  const std::string& problem() const;

 private:
  void check_owner();
  void record_events(const NodeObject* before, const NodeObject& after);
  Task<> keep_status();
  Task<Result<Json>> write_status();
  Task<> keep_lease();
  static void note(log::ThrottledWarning& warning, std::string_view action,
                   const Result<Json>& answer);

  kube::Client& client_;
  kube::EventRecorder& events_;
  NodeFacts facts_;
  Callback on_node_;
  VolumeNames reported_;          // Those that no write since their own has left out.
  bool writing_volumes_ = false;  // The last write that changed them may not have been stored.
  bool start_recorded_ = false;
  bool runtime_known_ = false;
  bool agent_unreachable_ = false;
  TimePoint heartbeat_due_;
  log::ThrottledWarning status_warning_{"reporting the node's status"};
  log::ThrottledWarning taken_{"serving as this node"};
  log::ThrottledWarning lease_warning_{"renewing the node's Lease"};
  Wakeup status_due_;
  Wakeup lease_due_;
  kube::Informer<NodeObject> nodes_;
  Job status_job_;
  Job lease_job_;
};

}  // namespace minion::executor
