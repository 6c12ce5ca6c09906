// Has Mesos hold the ports that the node uses and that no other task of the executor's holds: those
// of static pods, those that pods share, and node ports. It is the executor's side of
// common/contract/node_ports.h.
#pragma once

#include "executor/node/node.h"
#include "executor/resources/port_plan.h"
#include "executor/resources/task_ports.h"

namespace minion::executor {

class PortKeeper {
 public:
  // The references must outlive it.
  PortKeeper(Node& node, const TaskStore& task_store);

  // Nothing is asked for or given back before this, unless the executor is leaving.
  void subscribed(mesos::PortSet of_executor) { of_executor_ = std::move(of_executor); }
  void set_revisions_ports(contract::Ports ports) { of_revision_ = std::move(ports); }
  // Those of the revision's ports that Mesos does not hold yet. Call it only once subscribed.
  contract::Ports what_revision_lacks(const Holdings& holdings) const;

  void update(const Holdings& holdings, bool leaving);
  const Extensions& surplus() const { return surplus_; }
  std::vector<contract::ExtensionRequest> requests() const;

 private:
  PortFacts facts_of_mesos(const Holdings& holdings) const;
  void read_agents_ports();
  void follow_static_pods();
  void grant(contract::Ports ports);
  void poll();

  Node& node_;
  const TaskStore& task_store_;
  const std::string& root_dir_;
  Random random_;
  std::optional<contract::PortRanges> of_agent_;
  std::optional<mesos::PortSet> of_executor_;
  contract::Ports of_revision_;
  StaticPodSource::Manifests manifests_;  // What of_static_pods_ was made from.
  contract::Ports of_static_pods_;
  TaskPorts task_ports_;
  contract::NodePortClaims claims_;
  contract::Ports granted_;  // As the file has them.
  std::optional<TimePoint> leaving_since_;
  std::map<int, std::string> tokens_;  // Of the requests.
  Extensions surplus_;
  log::ThrottledWarning granting_{"granting node ports to the proxy"};
  Timer next_poll_;
};

}  // namespace minion::executor
