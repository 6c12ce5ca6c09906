// Decides whether the nodes' networks are mixed, as they are during a change of mode. Pods then get
// host ports, and Services get slices that nodes of every mode can use.
//
// That begins as soon as one node differs. It ends only when none does, and every minion has shown
// that its network works. So a blocked tunnel that is found at the last node breaks no Service.
#pragma once

#include "scheduler/core/agents/agent_table.h"

namespace minion::scheduler {

class MixedNetworks {
 public:
  MixedNetworks(const Context& context, const ClusterCache& cache, const AgentTable& agents)
      : context_(context), cache_(cache), agents_(agents) {}

  bool are_mixed() const { return mixed_; }

  // An earlier scheduler has left slices that some node may still depend on.
  void resume();
  // To be run after each poll of the master, since it walks all Nodes.
  void run();

 private:
  bool some_node_differs() const;
  bool some_node_is_unproven() const;

  const Context& context_;
  const ClusterCache& cache_;
  const AgentTable& agents_;
  bool mixed_ = false;
  bool was_settled_ = false;  // At the last run.
};

}  // namespace minion::scheduler
