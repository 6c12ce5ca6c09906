#include "scheduler/core/candidates.h"

#include "common/base/strings.h"
#include "scheduler/core/sites.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {

std::vector<std::string> holds_of(const State& state, const PodRecord& record) {
  const auto listed_in = [](const StringMap& annotations) {
    const std::string* list = find_in(annotations, kHoldsAnnotation);
    return list != nullptr ? split(*list, ',') : std::vector<std::string>();
  };
  const TaskRecord* task = find_in(state.tasks, record.task);
  if (task != nullptr && task->placement) return listed_in(task->placement->annotations);
  // A manifest that was copied from a running pod lists the holds of that one.
  const kube::Meta& meta = record.pod->meta;
  const mesos::TaskId named(meta.annotation(contract::kTaskIdAnnotation));
  if (contract::pod_of_task(named) != meta.uid) return {};
  return listed_in(meta.annotations);
}

Snapshot::Snapshot(State& state) : state_(state), settings_(state.settings) {
  cluster_.namespace_labels = &state.namespace_labels;
  cluster_.storage = &state.storage;
  for (const auto& [id, site] : state.sites) {
    if (site.node && site.admitted) cluster_.nodes.push_back(site.node.get());
  }
  for (const auto& [uid, record] : state.pods) {
    const NodePointer* node = find_in(state.nodes, record.node_name());
    if (node == nullptr || record.pod->finished()) continue;
    cluster_.add({record.pod.get(), node->get()});
    for (std::string& hold : holds_of(state, record))
      cluster_.holders.emplace(std::move(hold), uid);
    if (!record.task.empty() || record.pod->is_mirror()) ++pod_counts_[node->get()];
  }
  for (const auto& [uid, waiting] : state.queue) {
    if (!waiting.reservation) continue;
    const NodePointer* node = find_in(state.nodes, waiting.reservation->node);
    if (node == nullptr) continue;
    const Pod& pod = *state.pods.at(uid).pod;
    add_resident(pod, **node, {.holds = waiting.reservation->holds});
    reserved_.insert(&pod);
  }
}

void Snapshot::add_resident(const Pod& pod, const Node& node, const Claim& claim) {
  if (!pod.bound() && !reserved_.contains(&pod)) cluster_.add({&pod, &node});
  for (const std::string& hold : claim.holds) cluster_.holders.emplace(hold, pod.meta.uid);
}

Prospect Snapshot::whole(Site& site) const {
  return prospect(site, site.agent.resources, false);
}

Prospect Snapshot::offered(Site& site, mesos::Resources resources) const {
  return prospect(site, std::move(resources), true);
}

Prospect Snapshot::prospect(Site& site, mesos::Resources resources, bool is_offer) const {
  const std::int64_t* pods = find_in(pod_counts_, site.node.get());
  Prospect result{.site = &site,
                  .refusal = why_unavailable(state_, site),
                  .candidate = {.agent = &site.agent,
                                .node = site.node.get(),
                                .free = std::move(resources),
                                .offered = is_offer,
                                .in_maintenance = site.in_maintenance,
                                .pods = pods != nullptr ? *pods : 0}};
  if (result.refusal) return result;
  if (site.executor) {
    if (!is_offer) {
      result.candidate.free.take(site.executor->resources.total(), settings_.framework_roles);
    }
    return result;
  }

  const mesos::Amounts needs = executor_needs(settings_, site.agent);
  result.for_executor = result.candidate.free.take(needs, settings_.framework_roles);
  if (result.for_executor.total() == needs) return result;
  std::string text = fmt::format("the executor and its static pods need {} of CPU, {} of memory",
                                 needs.cpu, needs.memory);
  if (!needs.ports.empty()) text += " and ports " + needs.ports.str();
  text += fmt::format(" in role {}, and {} less", join(settings_.framework_roles, ","),
                      is_offer ? "Mesos offers" : "the agent has");
  std::set<std::string> others;
  for (const mesos::Lot& lot : result.candidate.free.lots()) {
    if (!is_offer && !lot.reserved_for.empty()) others.insert(lot.reserved_for);
  }
  for (const std::string& role : others) text += ", with resources reserved for role " + role;
  result.refusal = text;
  return result;
}

}  // namespace minion::scheduler
