#include "scheduler/core/sites.h"

#include <algorithm>
#include <set>

#include "common/base/strings.h"
#include "common/contract/bounds.h"
#include "scheduler/core/load.h"
#include "scheduler/core/queue.h"
#include "scheduler/core/residents.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

mesos::AgentId agent_named_by(const Node& node) {
  return mesos::AgentId(node.meta.annotation(contract::kAgentIdAnnotation));
}

void warn_of_site(State& state, const Site& site, std::string reason, std::string message) {
  state.actions.emplace_back(
      action::Announce{site.node ? "Node" : "Agent",
                       site.node ? site.node->meta : kube::Meta{.name = site.agent.hostname}, true,
                       std::move(reason), std::move(message)});
}

// A listing or an offer may have been made before the launch that started an executor.
void forget_idle_executor(State& state, Site& site) {
  if (!site.executor) return;
  for (const auto& [id, task] : state.tasks) {
    if (task.agent == site.agent.id && task.stage != TaskRecord::Stage::kPresumed) return;
  }
  site.executor.reset();
}

std::set<mesos::AgentId> agents_with_launches_under_way(const State& state) {
  std::set<mesos::AgentId> agents;
  for (const auto& [id, task] : state.tasks) {
    if (task.stage == TaskRecord::Stage::kStaging) agents.insert(task.agent);
  }
  return agents;
}

// Whoever takes a Node over gets its identity, and with that the secrets of its pods.
bool may_take_over(const State& state, const Site& site, const Node& node) {
  const std::string recorded = node.meta.annotation(kAgentIpAnnotation);
  return !state.settings.issues_certificates ||
         site.agent.ip == (recorded.empty() ? node.ip : recorded);
}

void name_site(State& state, Site& site) {
  const std::string name = node_name_for(site.agent.hostname);
  const NodePointer* node = find_in(state.nodes, name);
  std::string conflict;
  if (name.empty()) {
    conflict = "no node name can be made of the agent's host name; give it a --hostname";
  } else if (node != nullptr && !is_ours(state, **node)) {
    conflict = fmt::format(
        "the Node {} was not made by this scheduler; delete it, or give the agent another "
        "--hostname",
        name);
  } else if (node != nullptr && !may_take_over(state, site, **node)) {
    conflict = fmt::format(
        "the Node {} belongs to an agent at another address; if that machine has moved, delete the "
        "Node",
        name);
  } else if (!state.agent_of_node.emplace(name, site.agent.id).second) {
    conflict =
        fmt::format("another agent has the node name {}; give each a --hostname of its own", name);
  } else {
    site.node_name = name;
  }
  if (!conflict.empty() && conflict != site.conflict) {
    warn_of_site(state, site, "AgentUnused", conflict);
  }
  site.conflict = conflict;
}

// An agent keeps the Node that names it for as long as the master lists it, so that a second agent
// with the same host name cannot take the first one's pods.
void assign_nodes(State& state) {
  state.agent_of_node.clear();
  for (auto& [id, site] : state.sites) {
    site.admitted = state.settings.agent_selector.matches(site.agent.attributes);
    site.node_name.clear();
    site.node = nullptr;
  }
  for (const auto& [name, node] : state.nodes) {
    Site* site = is_ours(state, *node) ? find_in(state.sites, agent_named_by(*node)) : nullptr;
    // A node can edit that annotation, and Mesos readmits a lost agent's id from any address.
    if (site == nullptr || name != node_name_for(site->agent.hostname) ||
        (site->agent.connected && !may_take_over(state, *site, *node))) {
      continue;
    }
    site->node_name = name;
    site->node = node;
    site->conflict.clear();
    state.agent_of_node[name] = site->agent.id;
  }
  std::vector<const Node*> admitted;
  for (auto& [id, site] : state.sites) {
    if (!site.node && site.admitted && site.agent.connected) name_site(state, site);
    if (site.node && site.admitted) admitted.push_back(site.node.get());
  }
  state.cluster.set_nodes(std::move(admitted));

  const auto abandoned_before = std::exchange(state.abandoned_nodes, {});
  for (const auto& [name, node] : state.nodes) {
    if (!is_ours(state, *node) || state.agent_of_node.contains(name)) continue;
    const Abandoned* known = find_in(abandoned_before, name);
    state.abandoned_nodes[name] = known != nullptr ? *known : Abandoned{state.now};
  }
}

void note_new_request(State& state, Site& site) {
  site.request_met = false;
  rethink_queue(state);
  const std::string* value = find_in(site.node->meta.annotations, kRetireAnnotation);
  if (value == nullptr || site.is_asked_to_end_if_idle() || site.is_asked_to_upgrade()) return;
  warn_of_site(
      state, site, "InvalidAnnotation",
      fmt::format("the annotation {} is \"{}\"; set it to {}, {} or {}", kRetireAnnotation,
                  printable(*value, 100), kRetireIfIdle, kRetireIfOutdated, kRetireByForce));
}

}  // namespace

bool Site::is_asked_to_end_if_idle() const {
  return node && node->meta.annotation(kRetireAnnotation) == kRetireIfIdle;
}

bool Site::is_asked_to_upgrade() const {
  return node && asks_for_upgrade(node->meta.annotation(kRetireAnnotation));
}

bool is_outdated(const State& state, const Site& site) {
  return site.executor && site.executor->id != state.settings.executor.id;
}

bool is_being_upgraded(const State& state, const Site& site) {
  return is_outdated(state, site) && site.is_asked_to_upgrade();
}

bool is_ours(const State& state, const Node& node) {
  return node.meta.annotation(kSchedulerAnnotation) == state.settings.scheduler_name;
}

Site* site_of_node(State& state, const std::string& node_name) {
  const mesos::AgentId* agent = find_in(state.agent_of_node, node_name);
  return agent != nullptr ? find_in(state.sites, *agent) : nullptr;
}

std::optional<std::string> why_unavailable(const State& state, const Site& site) {
  if (!site.admitted) return "--agent-selector leaves the agent out";
  if (!site.agent.connected) return "the agent is not connected to the master";
  if (!site.conflict.empty()) return site.conflict;
  if (!site.node) return "the agent's Node is not registered yet";
  if (site.agent.deactivated) return "the agent is deactivated or draining in Mesos";
  if (is_being_upgraded(state, site)) return "the agent's minion is being upgraded";
  if (site.retiring || site.drained || site.is_asked_to_end_if_idle()) {
    return "the agent's minion is being shut down";
  }
  if (!site.unfit.empty()) return "the agent is unfit: " + site.unfit;
  if (site.executor_in_doubt) return "the master has not said which executor runs on the agent";
  if (load_of(state, site).tasks >= contract::kMostTasksOfAnExecutor) {
    return "the agent's minion has too many tasks of deleted pods to end";
  }
  return std::nullopt;
}

mesos::Amounts executor_needs(const Settings& settings, const mesos::Agent& agent) {
  mesos::Amounts needs{settings.executor.size.cpu, settings.executor.size.memory};
  const mesos::PortSet ports = agent.resources.available_to(settings.framework_roles).ports;
  for (const int port : settings.executor.static_ports) {
    if (ports.contains(port)) needs.ports.add(port);
  }
  return needs;
}

void note_node(State& state, const NodePointer& before, const NodePointer& after) {
  if (after) {
    state.nodes[after->meta.name] = after;
  } else {
    state.nodes.erase(before->meta.name);
  }
  const std::string& name = (after ? after : before)->meta.name;
  relist_tenants(state, name);
  if (!before || !after || is_ours(state, *before) != is_ours(state, *after) ||
      agent_named_by(*before) != agent_named_by(*after)) {
    state.sites_stale = true;
    return;
  }
  if (Site* site = site_of_node(state, name); site != nullptr && site->node) {
    state.cluster.replace_node(*site->node, *after);
    site->node = after;
    if (before->meta.annotation(kRetireAnnotation) != after->meta.annotation(kRetireAnnotation)) {
      note_new_request(state, *site);
    }
  }
  const Tenants* tenants = find_in(state.tenants, name);
  if (tenants != nullptr && after->has_taint(kUnreachableTaint) &&
      !before->has_taint(kUnreachableTaint)) {
    for (const kube::Uid& uid : tenants->pods) state.pod_agenda.soon(uid);
  }
  if (before->meta.labels != after->meta.labels || before->taints != after->taints ||
      before->cordoned != after->cordoned) {
    rethink_queue(state);
  }
  // An offer may have been declined only for the lack of it.
  if (after->meta.label(contract::kCgroupVersionLabel) !=
      before->meta.label(contract::kCgroupVersionLabel)) {
    state.revive_wanted = true;
  }
}

void note_agents(State& state, const std::vector<mesos::Agent>& agents) {
  std::set<mesos::AgentId> listed;
  bool joined = false;
  for (mesos::Agent agent : agents) {
    listed.insert(agent.id);
    Site& site = state.sites[agent.id];
    site.allocated = std::exchange(agent.allocated, {});
    if (site.agent == agent) continue;
    if (agent.connected && !site.agent.connected) joined = site.executor_in_doubt = true;
    site.agent = std::move(agent);
    state.sites_stale = true;
  }
  const auto unlisted = [&](const auto& entry) { return !listed.contains(entry.first); };
  for (const auto& entry : state.sites) {
    if (!unlisted(entry) || !entry.second.node || !state.surveyed) continue;
    state.abandoned_nodes[entry.second.node_name] = {state.now, true};
    warn_of_site(state, entry.second, contract::kUnreachableReason, contract::kUnreachableMessage);
  }
  if (std::erase_if(state.sites, unlisted) > 0) state.sites_stale = true;
  if (!joined) return;
  // Its executor may have ended while it was away, and no event says so. Its offers may have come,
  // and been declined, before it was known here.
  state.actions.emplace_back(action::ListExecutors{});
  state.revive_wanted = true;
  for (const auto& entry : state.queue) cut_backoff_short(state, state.pods.at(entry.first));
}

void note_executors(State& state, const mesos::AgentExecutors& executors, TimePoint asked_at) {
  const std::set<mesos::AgentId> launching = agents_with_launches_under_way(state);
  for (auto& [id, site] : state.sites) {
    if (!site.agent.connected || asked_at < site.executor_changed_at) continue;
    if (const mesos::Executor* executor = find_in(executors, id)) {
      site.executor = *executor;
    } else if (site.executor_in_doubt && launching.contains(id)) {
      state.actions.emplace_back(action::ListExecutors{});
      continue;
    } else {
      forget_idle_executor(state, site);
    }
    if (std::exchange(site.executor_in_doubt, false)) {
      state.revive_wanted = true;
      rethink_queue(state);
    }
  }
}

void note_offer(State& state, const mesos::Offer& offer) {
  Site* site = find_in(state.sites, offer.agent);
  if (site == nullptr) return;
  const std::vector<mesos::ExecutorId>& named = offer.executors;
  if (named.empty()) {
    forget_idle_executor(state, *site);
  } else if (!site->executor || std::count(named.begin(), named.end(), site->executor->id) == 0) {
    site->executor_in_doubt = true;
    state.actions.emplace_back(action::ListExecutors{});
  }
}

void note_executor_ended(State& state, const mesos::AgentId& agent, const mesos::ExecutorId& id) {
  Site* site = find_in(state.sites, agent);
  if (site != nullptr && site->executor && site->executor->id == id) {
    // An ACCEPT that reaches the master after this starts the same executor again. If that is an
    // outdated one, the next launch must not bring the current one beside it.
    if (agents_with_launches_under_way(state).contains(site->agent.id)) {
      site->executor_in_doubt = true;
    } else {
      site->executor.reset();
    }
    site->executor_changed_at = state.now;
  }
  state.actions.emplace_back(action::ListExecutors{});
}

void note_new_executor(State& state, Site& site, mesos::Executor executor) {
  const mesos::PortSet reserved = executor.resources.total().ports;
  for (const int port : state.settings.executor.static_ports) {
    if (reserved.contains(port)) continue;
    const mesos::Amounts ours = site.agent.resources.available_to(state.settings.framework_roles);
    warn_of_site(state, site, "StaticPodPortNotReserved",
                 fmt::format("a static pod's hostPort {} is outside the agent's ports, {}; the pod "
                             "runs, but Mesos does not keep the port for it",
                             port, ours.ports.str()));
  }
  site.executor = std::move(executor);
  site.working_executor = {};
  site.drained = false;
  site.executor_changed_at = state.now;
}

void note_unfit(State& state, Site& site, const std::string& why) {
  // The tasks of one launch all fail together, and count once.
  if (!site.unfit.empty()) return;
  site.unfit = why.empty() ? "its executor gave no reason" : why;
  site.unfit_until = state.now + site.unfit_backoff.next(state.random);
  state.site_agenda.at(site.unfit_until, site.agent.id);
  warn_of_site(state, site, "AgentUnfit", site.unfit);
  rethink_queue(state);
}

void review_sites(State& state) {
  while (const auto id = state.site_agenda.take_due(state.now)) {
    Site* site = find_in(state.sites, *id);
    if (site == nullptr) continue;
    if (site->unfit_until > state.now) {
      state.site_agenda.at(site->unfit_until, *id);
    } else {
      site->unfit.clear();
      rethink_queue(state);
    }
  }
  if (!std::exchange(state.sites_stale, false)) return;
  assign_nodes(state);
  rethink_queue(state);
  for (const auto& [uid, record] : state.pods) {
    if (record.task.empty()) state.pod_agenda.soon(uid);
  }
  for (auto& [id, task] : state.tasks) {
    if (task.stage != TaskRecord::Stage::kUnreachable) continue;
    const Site* site = find_in(state.sites, task.agent);
    if (site != nullptr && site->agent.connected) task.remind_at = state.now;
    state.task_agenda.soon(id);
  }
}

}  // namespace minion::scheduler
