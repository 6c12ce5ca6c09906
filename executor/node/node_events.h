// The events that a kubelet records when its Node changes. The evictor records those of pressure.
#pragma once

#include "executor/node/node_status.h"

namespace minion::executor {

struct NodeEvent {
  std::string reason;
  std::string message;
  bool warning = false;
};

std::vector<NodeEvent> node_events(const NodeObject& before, const NodeObject& after);

}  // namespace minion::executor
