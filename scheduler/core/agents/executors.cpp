#include "scheduler/core/agents/executors.h"

#include <algorithm>

#include "scheduler/core/agents/minion_task.h"

namespace minion::scheduler {
namespace {

bool is_staging(const TrackedTask& task) {
  return task.stage == TrackedTask::Stage::kStaging;
}

bool is_confirmed(const TrackedTask& task) {
  return task.stage != TrackedTask::Stage::kUnconfirmed;
}

bool runs_a_pod(const TrackedTask& task) {
  return task.kind() == TrackedTask::Kind::kPod && task.stage == TrackedTask::Stage::kStarted;
}

}  // namespace

mesos::Amounts executor_needs(const Settings& settings, const TrackedAgent& agent) {
  // Mesos cannot write the cgroup of an executor that is left with no CPU.
  const Millicpu least = minion_task_size().cpu + minion_task_size().cpu;
  contract::CpuAndMemory size = settings.executor.size;
  if (!agent.info().has_task_limits) size = size + settings.executor.up_to_limits;
  mesos::Amounts needs{std::max(size.cpu, least), size.memory};
  const mesos::PortSet ports = agent.info().resources.available_to(settings.framework_roles).ports;
  for (const kube::ContainerPort& each : settings.executor.static_ports) {
    const int port = each.host_port;
    const auto holds_it = [&](const mesos::Executor& phantom) {
      return phantom.resources.total().ports.contains(port);
    };
    if (ports.contains(port) && std::ranges::none_of(agent.phantoms(), holds_it))
      needs.ports.add(port);
  }
  return needs;
}

void warn_of_unreserved_ports(Context& context, const TrackedAgent& agent) {
  const Settings& settings = context.settings();
  const mesos::Amounts ours = agent.info().resources.available_to(settings.framework_roles);
  const mesos::PortSet all = agent.info().resources.total().ports;
  for (const kube::ContainerPort& port : settings.executor.static_ports) {
    if (ours.ports.contains(port.host_port) || !all.contains(port.host_port)) continue;
    context.act(warning_about(
        agent, "StaticPodPortNotReserved",
        fmt::format("a static pod's hostPort {} is reserved for another role on the agent; the pod "
                    "runs, but Mesos may give the port to a task",
                    port.host_port)));
  }
}

bool ExecutorTracker::listed(const mesos::AgentExecutors& executors, TimePoint asked_at) {
  const std::set<mesos::AgentId> launching = agents_with(is_staging);
  const std::set<mesos::AgentId> with_pods = agents_with(runs_a_pod);
  bool has_unknown_tasks = false;
  for (auto& [id, agent] : agents_) {
    if (!agent.info().connected || asked_at < agent.executor_changed_at()) continue;
    agent.has_pods_without_executor = false;
    if (const mesos::Executor* executor = find_live(agent, executors)) {
      if (agent.is_executor_in_doubt() && !agents_.has_minion_task(agent)) has_unknown_tasks = true;
      agents_.set_listed_executor(agent, *executor);
    } else if (agent.is_executor_in_doubt() && launching.contains(id)) {
      context_.act(action::ListExecutors{});
      continue;
    } else if (agent.is_executor_in_doubt() && with_pods.contains(id)) {
      // The master may take one executor's end for that of the next, which has the same id. A
      // launch would then make the agent shut that one down, with its pods.
      agent.has_pods_without_executor = true;
      continue;
    } else {
      clear_unless_it_has_tasks(agent);
    }
    agents_.set_executor_in_doubt(agent, false);
  }
  return has_unknown_tasks;
}

// An earlier scheduler started a later generation only after it had found the others to be
// phantoms.
const mesos::Executor* ExecutorTracker::find_live(TrackedAgent& agent,
                                                  const mesos::AgentExecutors& executors) {
  const auto [first, last] = executors.equal_range(agent.id());
  const mesos::Executor* live = nullptr;
  for (auto each = first; each != last; ++each) {
    const mesos::Executor& executor = each->second;
    if (live == nullptr || generation_of(executor.id) > generation_of(live->id)) live = &executor;
  }
  if (live != nullptr && agent.is_phantom(live->id)) live = nullptr;
  std::vector<mesos::Executor> phantoms;
  for (auto each = first; each != last; ++each) {
    const mesos::Executor& executor = each->second;
    if (live == nullptr || generation_of(executor.id) < generation_of(live->id))
      phantoms.push_back(executor);
  }
  agents_.set_phantoms(agent, std::move(phantoms));
  return live;
}

void ExecutorTracker::offered(const mesos::Offer& offer) {
  TrackedAgent* agent = agents_.find(offer.agent);
  if (agent == nullptr) return;
  const auto is_phantom = [&](const mesos::ExecutorId& id) { return agent->is_phantom(id); };
  const bool names_none = std::ranges::all_of(offer.executors, is_phantom);
  if (names_none && agent->has_pods_without_executor) return;
  if (names_none && !has_task(*agent, runs_a_pod)) {
    clear_unless_it_has_tasks(*agent);
  } else if (!agent->executor() || agent->has_pods_without_executor ||
             std::ranges::count(offer.executors, agent->executor()->id) == 0) {
    agents_.set_executor_in_doubt(*agent, true);
    context_.act(action::ListExecutors{});
  }
}

void ExecutorTracker::ended(const mesos::AgentId& agent_id, const mesos::ExecutorId& executor) {
  TrackedAgent* agent = agents_.find(agent_id);
  if (agent != nullptr && agent->executor() && agent->executor()->id == executor) {
    // An ACCEPT that reaches the master after this starts the same executor again. If that is an
    // outdated one, the next launch must not start the current one beside it.
    const bool may_restart = has_task(*agent, is_staging);
    agent->upgrade.due_unasked = may_restart && !agent->is_outdated(context_.settings());
    agents_.end_executor(*agent, may_restart);
  }
  context_.act(action::ListExecutors{});
}

void ExecutorTracker::suspect_phantom(TrackedAgent& agent, const TrackedTask* ending) {
  if (!agent.executor() || agent.is_executor_in_doubt()) return;
  for (const auto& [id, task] : tasks_) {
    if (task.agent() == agent.id() && &task != ending) return;
  }
  context_.act(warning_about(
      agent, "PhantomExecutor",
      fmt::format("the executor {} has ended, but Mesos lists it, and holds its resources until "
                  "the agent registers again; the next minion gets another executor id",
                  agent.executor()->id)));
  agents_.write_off_executor(agent);
}

void ExecutorTracker::launched(TrackedAgent& agent, const mesos::Resources& resources) {
  const Settings& settings = context_.settings();
  warn_of_unreserved_ports(context_, agent);
  agent.shutdowns.last_busy = context_.now();
  std::int64_t generation = 0;
  for (const mesos::Executor& phantom : agent.phantoms()) {
    generation = std::max(generation, generation_of(phantom.id) + 1);
    // It may be alive after all, on an agent that ignored the master for a while.
    context_.call(mesos::call::Shutdown{phantom.id, agent.id()});
  }
  mesos::Executor executor = make_executor(settings.executor, generation);
  executor.resources = resources;
  agents_.set_launched_executor(agent, std::move(executor));
}

std::set<mesos::AgentId> ExecutorTracker::agents_with(TaskTest test) const {
  std::set<mesos::AgentId> agents;
  for (const auto& [id, task] : tasks_) {
    if (test(task)) agents.insert(task.agent());
  }
  return agents;
}

bool ExecutorTracker::has_task(const TrackedAgent& agent, TaskTest test) const {
  return tasks_.totals_on(agent.id()).tasks > 0 &&
         std::ranges::any_of(tasks_, [&](const auto& entry) {
           return entry.second.agent() == agent.id() && test(entry.second);
         });
}

// A list or an offer that shows no executor may be older than the launch that started one.
void ExecutorTracker::clear_unless_it_has_tasks(TrackedAgent& agent) {
  if (agent.executor() && !has_task(agent, is_confirmed)) agents_.clear_executor(agent);
}

}  // namespace minion::scheduler
