#include "minion/upgrade/on_trial.h"

namespace minion::upgrade {

TrialReport describe_trial(const status::SupervisorSnapshot& snapshot, Arguments flags,
                           TimePoint now) {
  // Otherwise a child that hangs would pass on the strength of its last report.
  constexpr Duration kLongestSilence = 1500ms;
  TrialReport report{.flags = std::move(flags), .status = encode(status::describe(snapshot, now))};
  for (const auto& [child, info] : snapshot.children) {
    const std::string_view name = to_string(child.role);
    if (child.last_exit) {
      report.crashes[std::string(name)] =
          fmt::format("{}{}{}", child.last_exit->str(), info.exit_message.empty() ? "" : ": ",
                      info.exit_message);
    } else if (info.report && now - child.heard_at < kLongestSilence) {
      report.add(name, *info.report);
    } else {
      report.obstacle = fmt::format("the {} does not report", name);
    }
  }
  return report;
}

}  // namespace minion::upgrade
