#include "scheduler/core/tasks/failed_launch.h"

namespace minion::scheduler {
namespace {

constexpr int kMostEndedMinions = 2;
constexpr Duration kLongestWaitAfterEndedMinion = 5min;

}  // namespace

// For a new executor Mesos first writes the cgroup while it launches the container, and so gives
// the second reason.
bool is_failed_cgroup_update(const mesos::TaskStatus& status) {
  return status.reason == "REASON_CONTAINER_UPDATE_FAILED" ||
         (status.reason == "REASON_CONTAINER_LAUNCH_FAILED" &&
          status.message.find("Failed to update") != std::string::npos);
}

void count_ended_minion(Context& context, TrackedPod& tracked) {
  ++tracked.ended_minions;
  if (tracked.pod()->bound() || why_not_launched_again(tracked)) return;
  Backoff wait(kLongestWaitAfterEndedMinion, kLongestWaitAfterEndedMinion);
  tracked.back_off_until(context.now() + wait.next(context.random()));
}

Refusal why_not_launched_again(const TrackedPod& tracked) {
  if (tracked.ended_minions < kMostEndedMinions) return std::nullopt;
  return fmt::format(
      "Mesos has twice ended a minion as it launched this pod, so it is not launched again; mend "
      "the agent or lower the pod's resources, and create the pod anew: {}",
      tracked.last_failure);
}

}  // namespace minion::scheduler
