#include "scheduler/core/candidates.h"

#include "common/base/strings.h"
#include "scheduler/core/sites.h"

namespace minion::scheduler {

Snapshot::Snapshot(State& state) : settings_(state.settings) {
  cluster_.namespace_labels = &state.namespace_labels;
  cluster_.storage = &state.storage;
  for (const auto& [id, site] : state.sites) {
    if (site.node && site.admitted) cluster_.nodes.push_back(site.node.get());
  }
  for (const auto& [uid, record] : state.pods) {
    const NodePointer* node = find_in(state.nodes, record.node_name());
    if (node == nullptr || record.pod->finished()) continue;
    cluster_.add({record.pod.get(), node->get()});
    if (!record.task.empty() || record.pod->is_mirror()) ++pod_counts_[node->get()];
  }
}

void Snapshot::add_resident(const Pod& pod, const Node& node) {
  if (!pod.bound()) cluster_.add({&pod, &node});
  ++pod_counts_[&node];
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
                  .refusal = why_unavailable(site),
                  .candidate = {.agent = &site.agent,
                                .node = site.node.get(),
                                .free = std::move(resources),
                                .offered = is_offer,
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
