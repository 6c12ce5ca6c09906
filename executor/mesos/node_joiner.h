// Gives the node its name and credentials under Mesos. The scheduler chooses the name, and the
// first task brings it. ROOT/node.json keeps it for later executors and for the proxy.
#pragma once

#include "executor/mesos/agent_connection.h"
#include "executor/node/certificate_manager.h"
#include "executor/node/node.h"

namespace minion::executor {

class NodeJoiner {
 public:
  // The references must outlive it.
  NodeJoiner(Node& node, const TaskStore& task_store, AgentConnection& agent)
      : node_(node), task_store_(task_store), agent_(agent) {}

  // Calls Node::take_identity() once the name and the credentials are there. After that it does
  // nothing.
  void try_to_join();

  void agent_subscribed(const mesos::to_executor::Subscribed& subscribed);
  void message_received(const std::string& data);

  // What is wrong with the settings, so that waiting will not help. Empty if nothing is.
  const std::string& problem() const { return warning_.problem(); }
  // Null unless the scheduler issues this node's certificates.
  const CertificateManager* certificates() const {
    return certificates_ ? &*certificates_ : nullptr;
  }

 private:
  Result<> join();
  std::string request_certificates(const std::string& name);
  std::optional<contract::NodeIdentity> identity_from_tasks() const;
  std::optional<contract::NodeIdentity> identity_from_agent() const;

  Node& node_;
  const TaskStore& task_store_;
  AgentConnection& agent_;
  std::string agent_hostname_;
  std::optional<std::string> agent_ports_;
  log::ThrottledWarning warning_{"joining the cluster"};
  std::optional<CertificateManager> certificates_;
};

}  // namespace minion::executor
