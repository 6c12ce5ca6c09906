// What the core knows, as the JSON of docs/monitoring.md and as metrics. No I/O.
#pragma once

#include "common/base/metrics.h"
#include "scheduler/core/core.h"

namespace minion::scheduler {

// The cluster may be large, so each list is given a page at a time.
struct Selection {
  static constexpr int kLargestPage = 5000;

  std::string filter;  // Part of a name, a UID or a state, in any case.
  std::size_t limit = 50;
  std::size_t agents_from = 0;
  std::size_t pods_from = 0;
  std::size_t pending_from = 0;
};

// For links into Mesos's web UI.
struct Framework {
  mesos::FrameworkId id;
  std::string master_url;
};

class Report {
 public:
  Report(const Core& core, Framework framework, TimePoint now)
      : core_(core), framework_(std::move(framework)), now_(now) {}

  // These two name no agent and no pod, so a caller without a login may see them.
  Json totals() const;
  Json history() const;

  Json agents(const Selection& selection) const;
  Json pods(const Selection& selection) const;
  Json pending(const Selection& selection) const;

  // Those that are under way, and those that have failed.
  Json upgrades() const;

  // The pods that hold or use the most memory above their requests, the largest first.
  Json largest_excesses() const;

  // Null if there is no such pod.
  Json why(const std::string& pod_namespace, const std::string& name) const;

  // A caller without a login may not see the names of namespaces.
  void add_to(Metrics& metrics, bool names_namespaces) const;

 private:
  struct Share {
    mesos::Amounts amounts;
    int pods = 0;
  };

  Json describe_agent(const TrackedAgent& agent, const Share& ours) const;
  Json describe_pod(const TrackedPod& tracked) const;
  std::string explain(const TrackedPod& tracked) const;
  std::string sandbox_on(const TrackedAgent* agent) const;

  const Core& core_;
  Framework framework_;
  TimePoint now_;
};

}  // namespace minion::scheduler
