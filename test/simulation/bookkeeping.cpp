#include "bookkeeping.h"

#include <algorithm>

namespace minion::simulation {
namespace {

const char* check_pod_indexes(const scheduler::Core& core) {
  std::map<const scheduler::Pod*, const scheduler::Node*> assigned;
  std::map<std::string, std::int64_t> counted;
  std::size_t being_read = 0;
  for (const auto& [name, node] : core.cache().nodes()) counted[name] = 0;
  for (const auto& [uid, tracked] : core.pods()) {
    if (tracked.recovery() == scheduler::TrackedPod::Recovery::kReading) {
      ++being_read;
      if (!core.pods().being_read().contains(uid)) return "the pods being read";
    }
    if (tracked.has_task() && core.tasks().find(tracked.task()) == nullptr) return "a pod's task";
    const scheduler::Pod& pod = *tracked.pod();
    if (tracked.node_name().empty()) continue;
    counted[tracked.node_name()] += !pod.finished() && (tracked.has_task() || pod.is_mirror());
    const scheduler::NodePointer& node = core.cache().find_node(tracked.node_name());
    if (node && !pod.finished()) assigned[&pod] = node.get();
  }
  if (core.pods().being_read().size() != being_read) return "the pods being read";
  for (const auto& [pod, node] : core.cache().cluster().pods) {
    const auto expected = assigned.extract(pod);
    if (!expected || expected.mapped() != node) return "the node on which plugins see a pod";
  }
  if (!assigned.empty()) return "the pods that plugins see";
  for (const auto& [node, count] : counted) {
    if (core.cache().count_pods_on(node) != count) return "a node's count of pods";
  }
  return nullptr;
}

const char* check_agent_indexes(const scheduler::Core& core) {
  std::map<mesos::AgentId, std::int64_t> tasks;
  for (const auto& [id, task] : core.tasks()) ++tasks[task.agent()];
  bool any_wants_minion = false;
  for (const auto& [id, agent] : core.agents()) {
    if (core.tasks().totals_on(id).tasks != tasks[id]) return "an agent's count of tasks";
    any_wants_minion = any_wants_minion || agent.wants_minion();
  }
  if (core.agents().any_wants_minion() != any_wants_minion) return "the agents that want a minion";
  return nullptr;
}

}  // namespace

const char* find_stale_index(const scheduler::Core& core) {
  if (const char* stale = check_pod_indexes(core)) return stale;
  if (const char* stale = check_agent_indexes(core)) return stale;
  const scheduler::SchedulingQueue& queue = core.queue();
  const auto is_feasible = [](const auto& entry) { return entry.second.is_feasible(); };
  if (std::count_if(queue.begin(), queue.end(), is_feasible) != queue.feasible_pods()) {
    return "the count of feasible pods";
  }
  return nullptr;
}

}  // namespace minion::simulation
