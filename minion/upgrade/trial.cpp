#include "minion/upgrade/trial.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::upgrade {

void TrialReport::add(std::string_view child, const contract::DaemonReport& report) {
  const std::vector<std::string> own = contract::shortcomings_of(report);
  shortcomings.insert(shortcomings.end(), own.begin(), own.end());
  if (!obstacle.empty()) return;
  if (const auto* executor = std::get_if<contract::ExecutorReport>(&report.details)) {
    for (const auto& [key, title, connection] : connections_of(*executor)) {
      if (connection.state == contract::ConnectionState::kConnected) continue;
      obstacle = !connection.problem.empty() ? connection.problem
                 : !report.problems.empty()  ? report.problems.front()
                                             : fmt::format("the {} connection is not up", title);
      return;
    }
  }
  if (report.ready) return;
  obstacle = own.empty() ? fmt::format("the {} is not ready", child) : own.front();
}

Json encode(const TrialReport& report) {
  return Json::object({{"crash", report.crash},
                       {"obstacle", report.obstacle},
                       {"shortcomings", report.shortcomings},
                       {"flags", report.flags},
                       {"status", report.status}});
}

TrialReport decode_trial_report(JsonView json) {
  return {.crash = json["crash"].string(),
          .obstacle = json["obstacle"].string("its report cannot be understood"),
          .shortcomings = json["shortcomings"].strings(),
          .flags = json["flags"].strings(),
          .status = json["status"]};
}

Trial::Trial(const contract::UpgradeOrder& order, std::size_t shortcomings_before, TimePoint now)
    : min_ready_(order.min_ready),
      timeout_(order.timeout),
      shortcomings_allowed_(shortcomings_before),
      began_at_(now),
      worked_at_(now),
      reported_at_(now) {}

void Trial::reported(const TrialReport& report, TimePoint now) {
  reported_at_ = now;
  if (crash_.empty()) crash_ = report.crash;
  obstacle_ = report.obstacle;
  shortcomings_ = join(report.shortcomings, "; ");
  if (obstacle_.empty()) worked_at_ = now;
  if (!obstacle_.empty() || report.shortcomings.size() > shortcomings_allowed_) {
    healthy_since_.reset();
  } else if (!healthy_since_) {
    healthy_since_ = now;
  }
}

std::optional<Result<>> Trial::verdict(TimePoint now) const {
  if (!crash_.empty()) return fail("{}", crash_);
  if (healthy_since_ && reported_at_ - *healthy_since_ >= min_ready_) return Result<>();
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
