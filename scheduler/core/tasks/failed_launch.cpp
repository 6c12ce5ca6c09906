#include "scheduler/core/tasks/failed_launch.h"

#include "common/base/strings.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

constexpr int kFailedLaunchVersion = 1;

}  // namespace

// For a new executor Mesos first writes the cgroup while it launches the container, and so gives
// the second reason.
bool is_failed_cgroup_update(const mesos::TaskStatus& status) {
  return status.reason == "REASON_CONTAINER_UPDATE_FAILED" ||
         (status.reason == "REASON_CONTAINER_LAUNCH_FAILED" &&
          status.message.find("Failed to update") != std::string::npos);
}

std::string encode_failed_launch(const std::optional<FailedLaunch>& launch) {
  if (!launch) return "";
  return Json::object({{"version", kFailedLaunchVersion},
                       {"task", launch->task.str()},
                       {"agent", launch->agent.str()},
                       {"error", launch->error},
                       {"barred", launch->barred}})
      .dump();
}

std::optional<FailedLaunch> decode_failed_launch(const Pod& pod, TimePoint now) {
  if (!pod.meta.annotations.contains(kFailedLaunchAnnotation)) return std::nullopt;
  const Json json = Json::parse(pod.meta.annotation(kFailedLaunchAnnotation)).value_or(Json());
  const mesos::TaskId task(json["task"].string());
  // A manifest that was copied from a barred pod names the task of that pod.
  if (json["version"].integer() != kFailedLaunchVersion ||
      contract::pod_of_task(task) != pod.meta.uid) {
    return std::nullopt;
  }
  return FailedLaunch{.task = task,
                      .agent = mesos::AgentId(json["agent"].string()),
                      .error = printable(json["error"].text(), 1000),
                      .barred = json["barred"].boolean(),
                      .since = now,
                      .from_annotation = true};
}

}  // namespace minion::scheduler
