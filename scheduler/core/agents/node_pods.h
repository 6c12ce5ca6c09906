// Counts the pods that are bound to each node, since a node keeps a pod's files and logs until the
// pod is deleted. Mirror pods do not count: a static pod's files go with its minion.
#pragma once

#include "scheduler/core/agents/agent_table.h"

namespace minion::scheduler {

class NodePods final : public PodObserver {
 public:
  struct Counts {
    int all = 0;
    int finished = 0;
  };

  NodePods(const Context& context, PodTable& pods, AgentTable& agents)
      : context_(context), agents_(agents) {
    pods.add_observer(*this);
  }

  Counts on(const TrackedAgent& agent) const;

  void pod_updated(TrackedPod& tracked, const Pod* before) override;
  void pod_deleted(TrackedPod& tracked) override;

 private:
  void count(const Pod& pod, int step);

  const Context& context_;
  AgentTable& agents_;
  std::map<std::string, Counts> counts_;  // By the name of the node.
};

}  // namespace minion::scheduler
