#include "scheduler/core/agents/candidates.h"

#include <algorithm>

#include "common/base/strings.h"
#include "scheduler/core/agents/cpu_ceilings.h"
#include "scheduler/core/agents/executors.h"
#include "scheduler/core/agents/minion_task.h"

namespace minion::scheduler {
namespace {

std::string describe_no_room_for_executor(const Settings& settings, const mesos::Amounts& needs,
                                          const Candidate& candidate) {
  std::string text = fmt::format("the executor and its static pods need {} of CPU, {} of memory",
                                 needs.cpu, needs.memory);
  if (!needs.ports.empty()) text += " and ports " + needs.ports.str();
  text += fmt::format(" in role {}, and {} less", join(settings.framework_roles, ","),
                      candidate.offered ? "Mesos offers" : "the agent has");
  std::set<std::string> others;
  for (const mesos::ResourceGroup& group : candidate.free.groups()) {
    if (!candidate.offered && !group.reserved_for.empty()) others.insert(group.reserved_for);
  }
  for (const std::string& role : others) text += ", with resources reserved for role " + role;
  return text;
}

}  // namespace

CandidateBuilder::CandidateBuilder(const Context& context, std::vector<Plugin> plugins,
                                   const ClusterCache& cache, const AgentTable& agents,
                                   const TaskTable& tasks)
    : context_(context),
      plugins_(std::move(plugins)),
      cache_(cache),
      agents_(agents),
      tasks_(tasks) {
  std::ranges::stable_sort(plugins_, {}, &Plugin::order);
  std::ranges::copy_if(plugins_, std::back_inserter(lasting_plugins_), &Plugin::lasting);
}

CandidateAgent CandidateBuilder::as_idle(const TrackedAgent& agent) const {
  return build(agent, agent.info().resources, false);
}

CandidateAgent CandidateBuilder::as_offered(const TrackedAgent& agent,
                                            mesos::Resources resources) const {
  return build(agent, std::move(resources), true);
}

Placer CandidateBuilder::placer_for(const Pod& pod, const Demand& demand) const {
  return Placer({pod, demand, cache_.cluster(), context_.settings()}, plugins_);
}

Placer CandidateBuilder::lasting_placer_for(const Pod& pod, const Demand& demand) const {
  return Placer({pod, demand, cache_.cluster(), context_.settings()}, lasting_plugins_);
}

CandidateAgent CandidateBuilder::build(const TrackedAgent& agent, mesos::Resources resources,
                                       bool is_offer) const {
  const Settings& settings = context_.settings();
  CandidateAgent result{.agent = &agent,
                        .refusal = agents_.why_unavailable(agent),
                        .candidate = {.agent = &agent.info(),
                                      .node = agent.node().get(),
                                      .free = std::move(resources),
                                      .offered = is_offer,
                                      .in_maintenance = agent.is_in_maintenance(),
                                      .pods = cache_.count_pods_on(agent.node_name()),
                                      .suspect_ports = &agent.suspect_ports}};
  if (result.refusal) return result;
  Candidate& candidate = result.candidate;
  candidate.extended =
      is_offer ? cache_.free_extended_resources(*agent.node()) : agent.node()->extended_allocatable;
  const std::optional<mesos::Executor>& executor = agent.executor();
  // What the minion takes, and the candidate's resources do not leave out already.
  mesos::Amounts needs;
  if (!executor) {
    needs = executor_needs(settings, agent);
  } else if (!is_offer) {
    needs = executor->resources.total();
    if (agents_.has_minion_task(agent)) needs += minion_task_size();
  }
  if (const auto ceiling = cpu_request_ceiling(agent)) {
    candidate.cpu_room = *ceiling - needs.cpu;
    if (is_offer) candidate.cpu_room -= tasks_.totals_on(agent.id()).held.cpu;
    if (is_offer && executor) candidate.cpu_room -= executor->resources.total().cpu;
  }
  if (executor) {
    if (!is_offer) candidate.free.take(needs, settings.framework_roles);
    return result;
  }

  result.for_executor = candidate.free.take(needs, settings.framework_roles);
  if (result.for_executor.total() != needs) {
    result.refusal = describe_no_room_for_executor(settings, needs, candidate);
  }
  return result;
}

}  // namespace minion::scheduler
