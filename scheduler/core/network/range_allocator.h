// On the overlay network, gives a /24 of --cluster-cidr to each Node that has no podCIDR.
//
// The Nodes' annotations are the only record. A range is counted as taken from the moment that it
// is chosen, so a write may be slow or lost. An earlier scheduler's last write may land at any
// time, so a new one goes on from a random place, and repairs any overlap that it finds.
#pragma once

#include "scheduler/core/agents/agent_table.h"

namespace minion::scheduler {

class RangeAllocator {
 public:
  RangeAllocator(Context& context, const ClusterCache& cache, const AgentTable& agents)
      : context_(context), cache_(cache), agents_(agents) {}

  // `before` is null for a new Node, and `after` for a deleted one.
  void node_changed(const NodePointer& before, const NodePointer& after);

  // It walks all Nodes, and so does that only after a poll of the master, or if that is due.
  void run(bool newly_polled);
  TimePoint next_run() const { return next_run_; }
  // Whether some Node's range has changed since the last run.
  bool is_stale() const { return next_run_ == TimePoint::min(); }

  // These are as of the last run. The first is what the Node's kPodRangeAnnotation is to be.
  std::optional<Subnet> range_for(const std::string& node_name) const;
  bool has_none_left_for(const std::string& node_name) const {
    return unserved_.contains(node_name);
  }
  const std::vector<std::string>& problems() const { return problems_; }

 private:
  struct Grant {
    Subnet range;
    TimePoint may_land_until;  // If the Node has yet to show it, a write may be on its way.
    bool was_written = false;  // If so, pods may have addresses in it.
  };
  // A Node that the controller manager may still give a podCIDR.
  struct Wait {
    TimePoint since;
    std::optional<TimePoint> untainted_since;
  };
  struct Survey;

  void keep_ranges_in_use(Survey& survey);
  bool may_keep_annotation(const Node& node, const Survey& survey) const;
  void keep_unwritten_grants(Survey& survey);
  void return_to_pod_cidrs(Survey& survey);
  void allocate(Survey& survey);
  TimePoint end_of_wait(const Node& node, const Survey& survey, Wait& wait) const;
  std::optional<Subnet> next_free_range(const Survey& survey);
  std::optional<std::string> address_in(const Subnet& range, const Survey& survey) const;
  bool may_run_minion(const std::string& node_name) const;
  void find_problems(const Survey& survey);

  Context& context_;
  const ClusterCache& cache_;
  const AgentTable& agents_;

  // These three go by the name of the Node. A grant outlasts a Node that is deleted while its agent
  // stays, since pods may have addresses in it.
  std::map<std::string, Grant> grants_;
  std::map<std::string, Wait> waits_;
  std::set<std::string> unserved_;
  std::optional<std::uint32_t> cursor_;  // The number, within --cluster-cidr, of the next /24.
  std::vector<std::string> problems_;
  TimePoint next_run_ = TimePoint::min();
};

}  // namespace minion::scheduler
