// Decides whether a new minion is accepted. No I/O.
//
// | The minion on trial                                     | Verdict  |
// |---------------------------------------------------------|----------|
// | loses its executor or its proxy                         | refused  |
// | would evict a pod, or stop one that it cannot find      | refused  |
// | is called off by the scheduler                          | refused  |
// | has not subscribed when the Mesos agent restarts        | refused  |
// | does not work for 20 s on end                           | refused  |
// | is healthy for the order's `min_ready` on end           | accepted |
// | has not become healthy within the order's `timeout`     | refused  |
//
// It works while both children run, reach all their peers, and have no more problems than the old
// minion had. It is healthy if it also has no unready static pod and no pressure that the old one
// lacked. So a node that has a problem can still be upgraded. The acceptance replaces the executor
// once more, so until the timeout it waits for hooks and stops.
#pragma once

#include "common/base/flags.h"
#include "common/contract/report.h"

namespace minion::upgrade {

// From a supervisor on trial to the one that tries it. They are of different releases, so a field
// may be added but never changed.
struct TrialReport {
  StringMap crashes;      // How each child has ended, by its name.
  std::string objection;  // As in a DaemonReport, and so is the next.
  std::string unfinished;
  std::string obstacle;     // Why the minion does not work yet, if it does not.
  bool subscribed = false;  // To the Mesos agent.
  contract::Shortcomings shortcomings;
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
  // `before` is the old minion's. It has a child that could not run under that child's name.
  Trial(const contract::UpgradeOrder& order, contract::Shortcomings before, TimePoint now);

  void reported(const TrialReport& report, TimePoint now);
  void agent_lost();

  // Nothing while the trial goes on. It changes only with those two calls, or at deadline().
  std::optional<Result<>> verdict(TimePoint now) const;
  TimePoint deadline() const;

 private:
  std::vector<std::string> new_among(const StringMap& by_subject) const;

  Duration min_ready_;
  Duration timeout_;
  contract::Shortcomings before_;
  TimePoint began_at_;
  TimePoint worked_at_;
  std::optional<TimePoint> healthy_since_;
  bool has_subscribed_ = false;
  std::optional<Result<>> verdict_;
  std::string obstacle_ = "it has not reported";
  std::string shortcomings_;
};

}  // namespace minion::upgrade
