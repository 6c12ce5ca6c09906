// Decides whether a new minion is accepted. No I/O.
//
// | The minion on trial                                         | Verdict  |
// |-------------------------------------------------------------|----------|
// | loses its executor or its proxy                             | refused  |
// | does not work for 20 s on end                               | refused  |
// | is healthy for the order's `min_ready` on end               | accepted |
// | has not become healthy within the order's `timeout`         | refused  |
//
// It works while both children run and reach all their peers. It is healthy if it also has no more
// shortcomings than the old minion had, so a node that has a problem can still be upgraded.
#pragma once

#include "common/base/flags.h"
#include "common/contract/report.h"

namespace minion::upgrade {

// From a supervisor on trial to the one that tries it. They are of different releases, so a field
// may be added but never changed.
struct TrialReport {
  std::string crash;     // How a child has ended, if one has.
  std::string obstacle;  // Why the minion does not work yet, if it does not.
  std::vector<std::string> shortcomings;
  Arguments flags;  // With those from --config, which may be edited before the trial is over.
  Json status;      // As `minion status --json` shows a minion.

  // Adds what a running child has reported. `child` is its name.
  void add(std::string_view child, const contract::DaemonReport& report);
};

Json encode(const TrialReport& report);
TrialReport decode_trial_report(JsonView json);

// Kubernetes marks a Node's pods as not ready once the Node has been silent for 40 s or more. The
// last heartbeat may be 10 s old when a trial begins, and the old minion needs time to start again.
constexpr Duration kLongestWithoutWorking = 20s;

class Trial {
 public:
  Trial(const contract::UpgradeOrder& order, std::size_t shortcomings_before, TimePoint now);

  void reported(const TrialReport& report, TimePoint now);
  // Nothing while the trial goes on. It changes only with a report, or at deadline().
  std::optional<Result<>> verdict(TimePoint now) const;
  TimePoint deadline() const;

 private:
  Duration min_ready_;
  Duration timeout_;
  std::size_t shortcomings_allowed_;
  TimePoint began_at_;
  TimePoint worked_at_;
  TimePoint reported_at_;
  std::optional<TimePoint> healthy_since_;
  std::string crash_;
  std::string obstacle_ = "it has not reported";
  std::string shortcomings_;
};

}  // namespace minion::upgrade
