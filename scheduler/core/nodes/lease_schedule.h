// When to renew the Lease of each idle Node.
//
// The node controller gives up on a Node 50 s after its last renewal. Up to 500 Nodes are renewed
// every 10 s, as by a kubelet. More are renewed every 20 s, the longest interval at which one
// renewal can be missed.
//
// Each Node has a slot in that interval, given by its name and the time of day. That spreads the
// writes evenly, and lets a new leader begin with the Leases that are due soonest, without reading
// them. So a change of leader that takes under 20 s costs a Node one renewal at most.
#pragma once

#include <vector>

#include "scheduler/core/delaying_queue.h"
#include "scheduler/model/node.h"

namespace minion::scheduler {

class LeaseSchedule {
 public:
  // The two arguments are the same moment, on the two clocks.
  LeaseSchedule(TimePoint now, WallTime wall_time);

  // Replaces all the Nodes. A new one is due at once.
  void set_nodes(const std::vector<NodePointer>& nodes, TimePoint now);

  // Returns a Node to renew now, or null. That Node is due again at its next slot.
  NodePointer take_due(TimePoint now);
  void retry(const Node& node, TimePoint now);

  TimePoint next() const { return std::max(due_.next(), next_turn_); }

 private:
  Duration interval() const;
  TimePoint latest_slot(const Node& node, TimePoint now) const;

  Duration wall_offset_;
  std::unordered_map<kube::Uid, NodePointer> nodes_;
  DelayingQueue<kube::Uid> due_;
  TimePoint next_turn_;
};

}  // namespace minion::scheduler
