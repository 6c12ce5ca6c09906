#include "minion/upgrade/trial.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::upgrade {

void TrialReport::add(std::string_view child, const contract::DaemonReport& report) {
  shortcomings.add(report);
  const auto* executor = std::get_if<contract::ExecutorReport>(&report.details);
  if (executor != nullptr) {
    objection = report.objection;
    unfinished = report.unfinished;
    subscribed = executor->mesos.state == contract::ConnectionState::kConnected;
  }
  if (!obstacle.empty()) return;
  if (executor != nullptr) {
    for (const auto& [key, title, connection] : connections_of(*executor)) {
      if (connection.state == contract::ConnectionState::kConnected) continue;
      obstacle = !connection.problem.empty() ? connection.problem
                 : !report.problems.empty()  ? report.problems.front()
                                             : fmt::format("the {} connection is not up", title);
      return;
    }
  }
  if (report.ready) return;
  obstacle =
      report.problems.empty() ? fmt::format("the {} is not ready", child) : report.problems.front();
}

Json encode(const TrialReport& report) {
  return Json::object({{"crashes", report.crashes},
                       {"objection", report.objection},
                       {"unfinished", report.unfinished},
                       {"obstacle", report.obstacle},
                       {"subscribed", report.subscribed},
                       {"problems", report.shortcomings.problems},
                       {"bySubject", report.shortcomings.by_subject},
                       {"flags", report.flags},
                       {"status", report.status}});
}

TrialReport decode_trial_report(JsonView json) {
  return {.crashes = json["crashes"].string_map(),
          .objection = json["objection"].string(),
          .unfinished = json["unfinished"].string(),
          .obstacle = json["obstacle"].string("its report cannot be understood"),
          .subscribed = json["subscribed"].boolean(),
          .shortcomings = {json["problems"].strings(), json["bySubject"].string_map()},
          .flags = json["flags"].strings(),
          .status = json["status"]};
}

Trial::Trial(const contract::UpgradeOrder& order, contract::Shortcomings before, TimePoint now)
    : min_ready_(order.min_ready),
      timeout_(order.timeout),
      before_(std::move(before)),
      began_at_(now),
      worked_at_(now) {}

std::vector<std::string> Trial::new_among(const StringMap& by_subject) const {
  std::vector<std::string> found;
  for (const auto& [subject, text] : by_subject) {
    if (!before_.by_subject.contains(subject)) found.push_back(text);
  }
  return found;
}

void Trial::reported(const TrialReport& report, TimePoint now) {
  if (verdict_) return;
  has_subscribed_ = has_subscribed_ || report.subscribed;
  // The words of a problem change from one report to the next, so those are only counted.
  const std::vector<std::string>& problems = report.shortcomings.problems;
  obstacle_ = report.obstacle;
  if (obstacle_.empty() && problems.size() > before_.problems.size())
    obstacle_ = join(problems, "; ");
  shortcomings_ = join(new_among(report.shortcomings.by_subject), "; ");
  if (obstacle_.empty()) worked_at_ = now;
  if (!obstacle_.empty() || !shortcomings_.empty()) {
    healthy_since_.reset();
  } else if (!healthy_since_) {
    healthy_since_ = now;
  }

  if (healthy_since_ && now - *healthy_since_ >= min_ready_ &&
      (report.unfinished.empty() || now >= began_at_ + timeout_)) {
    verdict_ = Result<>();
  }
  if (!report.objection.empty()) verdict_ = fail("{}", report.objection);
  for (const auto& [child, how] : report.crashes) {
    if (!before_.by_subject.contains(child)) verdict_ = fail("the new {} {}", child, how);
  }
}

// A restarted agent destroys an executor that is not back within 2 s, and every pod with it.
void Trial::agent_lost() {
  if (has_subscribed_ || verdict_) return;
  verdict_ = fail("the Mesos agent went down before the new minion had subscribed to it");
}

std::optional<Result<>> Trial::verdict(TimePoint now) const {
  if (verdict_) return verdict_;
  if (now >= worked_at_ + kLongestWithoutWorking) {
    return fail("the new minion has not worked for {}: {}", format_duration(kLongestWithoutWorking),
                obstacle_.empty() ? "it has stopped reporting" : obstacle_);
  }
  if (healthy_since_ || now < began_at_ + timeout_) return std::nullopt;
  return fail("the new minion is not healthy after {}: {}", format_duration(timeout_),
              obstacle_.empty() ? shortcomings_ : obstacle_);
}

TimePoint Trial::deadline() const {
  return std::min(worked_at_ + kLongestWithoutWorking,
                  healthy_since_ ? TimePoint::max() : began_at_ + timeout_);
}

}  // namespace minion::upgrade
