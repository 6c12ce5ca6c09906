#include "scheduler/core/extensions/launch_extensions.h"

#include "scheduler/core/agents/cpu_ceilings.h"
#include "scheduler/core/extensions/grant.h"

namespace minion::scheduler {

void ExtensionLauncher::run(MergedOffers& offers) {
  if (!usage_.has_open_requests()) return;
  std::map<std::string, contract::CpuAndMemory> kept = room_kept_by_node();
  const mesos::AgentId* last = nullptr;
  for (const auto& [key, offer] : offers) {
    const mesos::AgentId& id = key.first;
    if (last != nullptr && *last == id) continue;
    last = &id;
    const TrackedAgent* agent = usage_.has_open_requests(id) ? agents_.find(id) : nullptr;
    if (agent == nullptr) continue;
    for (const TrackedRequest& request : usage_.find(id)->requests) {
      if (!usage_.is_open(*agent, request)) continue;
      serve(*agent, request,
            request.divisible ? contract::CpuAndMemory() : kept[agent->node_name()], offers);
    }
    usage_.review(*agent);
  }
}

// For the pods that have preempted others on a node, or have lost their tasks there.
std::map<std::string, contract::CpuAndMemory> ExtensionLauncher::room_kept_by_node() const {
  std::map<std::string, contract::CpuAndMemory> kept;
  const auto keep = [&](const std::string& node, const Result<Demand>& demand) {
    const TrackedAgent* agent = agents_.find_by_node(node);
    if (agent == nullptr || !demand) return;
    const mesos::Amounts needed = demand->scalars_on(agent->info());
    kept[node] = kept[node] + contract::CpuAndMemory{needed.cpu, needed.memory};
  };
  for (const auto& [uid, queued] : queue_) {
    if (!queued.destination().empty()) keep(queued.destination(), queued.demand());
  }
  for (const kube::Uid& uid : pods_.being_read()) {
    const TrackedPod& tracked = pods_.at(uid);
    if (!tracked.has_lost_its_task()) continue;
    keep(tracked.node_name(), demand_of(*tracked.pod(), context_.settings()));
  }
  return kept;
}

Millicpu ExtensionLauncher::cpu_room_on(const TrackedAgent& agent) const {
  const std::optional<Millicpu> ceiling = cpu_request_ceiling(agent);
  if (!ceiling) return Millicpu(INT64_MAX);
  return *ceiling - agent.executor()->resources.total().cpu - tasks_.totals_on(agent.id()).held.cpu;
}

// A task's resources all come from the offers to one role.
void ExtensionLauncher::serve(const TrackedAgent& agent, const contract::ExtensionRequest& request,
                              contract::CpuAndMemory kept, MergedOffers& offers) {
  const Settings& settings = context_.settings();
  const TrackedPod* owner = pods_.find(request.extension.owner);
  // A pod must not escape the count because its annotation has been made invalid.
  const mesos::Roles roles =
      owner != nullptr ? roles_of(*owner->pod(), settings).value_or(settings.default_pod_roles)
                       : settings.framework_roles;
  MergedOffer* best = nullptr;
  contract::Extension extension = request.extension;
  for (auto each = offers.lower_bound({agent.id(), ""});
       each != offers.end() && each->first.first == agent.id(); ++each) {
    const mesos::Amounts free = each->second.resources.available_to(roles);
    if (extension.port != 0) {
      if (free.ports.contains(extension.port)) best = &each->second;
      continue;
    }
    const auto size = size_of_grant(
        request, {std::min(free.cpu, cpu_room_on(agent)) - kept.cpu, free.memory - kept.memory});
    if (!size || (best != nullptr && extension.size.covers(*size))) continue;
    best = &each->second;
    extension.size = *size;
  }
  if (best == nullptr) return;

  const kube::Meta* pod = owner != nullptr ? &owner->pod()->meta : nullptr;
  const mesos::TaskId id = contract::task_id_of(extension);
  mesos::Amounts amounts{extension.size.cpu, extension.size.memory};
  if (extension.port != 0) amounts.ports.add(extension.port);
  best->tasks.push_back({.id = id,
                         .name = pod != nullptr ? fmt::format("{}.{}.extension", pod->name, pod->ns)
                                                : "minion.extension",
                         .resources = best->resources.take(amounts, roles),
                         .unlimited = agent.info().has_task_limits});
  TrackedTask& task = tasks_.add_launched(id, agent.id(), {});
  task.executor = agent.executor()->id;
  task.offers = best->ids;
  usage_.task_launched(agent, extension);
}

}  // namespace minion::scheduler
