// What the core knows, as the JSON of docs/monitoring.md and as metrics. No I/O.
#pragma once

#include "common/base/metrics.h"
#include "scheduler/core/state.h"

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
  Report(const State& state, Framework framework, TimePoint now)
      : state_(state), framework_(std::move(framework)), now_(now) {}

  // These two name no agent and no pod.
  Json totals() const;
  Json history() const;

  Json agents(const Selection& selection) const;
  Json pods(const Selection& selection) const;
  Json pending(const Selection& selection) const;

  // Null if there is no such pod.
  Json why(const std::string& pod_namespace, const std::string& name) const;

  void add_to(Metrics& metrics) const;

 private:
  struct Share {
    mesos::Amounts amounts;
    int pods = 0;
  };

  Json describe_agent(const Site& site, const Share& ours) const;
  Json describe_pod(const PodRecord& record) const;
  std::string explain(const PodRecord& record) const;
  std::string sandbox_on(const Site* site) const;

  const State& state_;
  Framework framework_;
  TimePoint now_;
};

}  // namespace minion::scheduler
