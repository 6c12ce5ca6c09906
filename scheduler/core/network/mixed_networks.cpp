#include "scheduler/core/network/mixed_networks.h"

#include <algorithm>

#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

bool had_minion(const Node& node) {
  return node.meta.annotations.contains(contract::kExecutorIdAnnotation);
}

// The kubeletVersion stays on another scheduler's Node after its minion has gone.
bool runs_foreign_minion(const Node& node) {
  return node.ready && node.has_minion_version &&
         (!node.meta.annotations.contains(kSchedulerAnnotation) || had_minion(node));
}

bool has_working_network(const Node& node) {
  return node.network_condition && node.network_condition->holds;
}

bool is_proven(const TrackedAgent& agent) {
  if (agent.node_name().empty()) return true;
  if (!agent.info().connected) return !agent.node() || !had_minion(*agent.node());
  // In a roll, the node is between its old minion and its new one.
  if (!agent.executor()) return !agent.is_executor_in_doubt() && !agent.is_asked_to_upgrade();
  return agent.node() && !agent.node_shows_earlier_minion() && has_working_network(*agent.node());
}

}  // namespace

void MixedNetworks::resume() {
  mixed_ = true;
  was_settled_ = false;
}

// Two polls in a row must agree, since a Node's status is written a moment after its annotations.
void MixedNetworks::run() {
  const bool differs = some_node_differs();
  const bool is_settled = !differs && !(mixed_ && some_node_is_unproven());
  mixed_ = differs || (mixed_ && !(is_settled && was_settled_));
  was_settled_ = is_settled;
}

bool MixedNetworks::some_node_differs() const {
  const Settings& settings = context_.settings();
  const NetworkMode own{settings.pod_network, settings.host_port_endpoints};
  const auto minion_differs = [&](const auto& entry) {
    return entry.second.executor() && !entry.second.network_mode().agrees_with(own);
  };
  const auto foreign_node_differs = [&](const auto& entry) {
    const Node& node = *entry.second;
    return runs_foreign_minion(node) && !cache_.is_ours(node) &&
           contract::address_space_of(node.network()) != contract::address_space_of(own.network);
  };
  return std::ranges::any_of(agents_, minion_differs) ||
         std::ranges::any_of(cache_.nodes(), foreign_node_differs);
}

bool MixedNetworks::some_node_is_unproven() const {
  // An agent that the master has lost may return with its minion.
  const auto may_return_with_minion = [&](const auto& entry) {
    return had_minion(*cache_.find_node(entry.first));
  };
  return std::ranges::any_of(agents_, [](const auto& entry) { return !is_proven(entry.second); }) ||
         std::ranges::any_of(agents_.missing_agents(), may_return_with_minion);
}

}  // namespace minion::scheduler
