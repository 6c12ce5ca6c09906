#include "scheduler/commands/outdated_node.h"

#include "scheduler/model/executor_id.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {

// The label would say the same, but a new scheduler takes a while to set it. A node that was on its
// way to another revision may have got there since.
bool is_outdated(const Node& node, const mesos::ExecutorId& current) {
  const mesos::ExecutorId executor(node.meta.annotation(contract::kExecutorIdAnnotation));
  return !executor.empty() && (recorded_revision(node, executor) != current.str() ||
                               node.meta.annotations.contains(kUpgradeAnnotation));
}

std::optional<NodeUpgrade> upgrade_of(const Node& node, const mesos::ExecutorId& current) {
  auto upgrade = decode_node_upgrade(node.meta.annotation(kUpgradeAnnotation));
  return upgrade && upgrade->to == current.str() ? upgrade : std::nullopt;
}

bool is_to_be_evicted(const Node& node, const mesos::ExecutorId& current,
                      const RollOptions& options) {
  const auto upgrade = upgrade_of(node, current);
  return is_outdated(node, current) &&
         (options.evict || (upgrade && upgrade->plan.method == UpgradeMethod::kEviction));
}

Task<Result<std::vector<Pod>>> pods_to_evict(Operation& operation, std::string node) {
  std::vector<Pod> pods;
  const std::string query = "fieldSelector=" + http::escape("spec.nodeName=" + node) + "&";
  auto listing = operation.for_each("/api/v1/pods", query, [&](JsonView json) {
    Pod pod = decode_pod(json);
    const bool has_task = pod.meta.annotations.contains(contract::kTaskIdAnnotation);
    if (has_task && !pod.finished() && !pod.is_daemon()) pods.push_back(std::move(pod));
  });
  const auto listed = co_await listing;
  if (!listed) co_return fail(listed.error());
  co_return pods;
}

std::optional<std::string> reason_to_spare(const std::vector<Pod>& pods,
                                           const RollOptions& options) {
  for (const Pod& pod : pods) {
    if (options.force || !pod.controller.empty() || pod.terminating()) continue;
    return fmt::format(
        "no controller would replace the pod {}; give --force to evict it all the same",
        pod.meta.key());
  }
  return std::nullopt;
}

}  // namespace minion::scheduler
