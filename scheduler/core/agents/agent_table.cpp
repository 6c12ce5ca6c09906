#include "scheduler/core/agents/agent_table.h"

#include "common/base/strings.h"
#include "common/contract/bounds.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// Most deleted Nodes never come back.
constexpr std::size_t kMostWithUnrecordedFiles = 10'000;

bool records_files(const NodePointer& node) {
  return node && node->meta.annotations.contains(kFilesAnnotation);
}

mesos::AgentId agent_named_by(const Node& node) {
  return mesos::AgentId(node.meta.annotation(contract::kAgentIdAnnotation));
}

NetworkMode network_mode_of(const mesos::Executor& executor) {
  const JsonView info = executor.info ? JsonView(*executor.info) : JsonView();
  return network_mode_in(flags_in(info["command"]["arguments"].strings()));
}

}  // namespace

TrackedAgent* AgentTable::find_by_node(const std::string& node_name) {
  const mesos::AgentId* id = find_in(by_node_, node_name);
  return id != nullptr ? find(*id) : nullptr;
}

const TrackedAgent* AgentTable::find_by_node(const std::string& node_name) const {
  const mesos::AgentId* id = find_in(by_node_, node_name);
  return id != nullptr ? find(*id) : nullptr;
}

Refusal AgentTable::why_unavailable(const TrackedAgent& agent) const {
  if (!agent.admitted_) return "--agent-selector leaves the agent out";
  if (!agent.info_.connected) return "the agent is not connected to the master";
  if (!agent.conflict_.empty()) return agent.conflict_;
  if (!agent.node_) return "the agent's Node is not registered yet";
  if (agent.info_.deactivated) return "the agent is deactivated or draining in Mesos";
  if (agent.is_being_upgraded(context_.settings())) return "the agent's minion is being upgraded";
  if (agent.retiring_ || agent.drained_ || agent.is_asked_to_end_if_idle()) {
    return "the agent's minion is being shut down";
  }
  if (agent.is_unfit()) return "the agent is unfit: " + agent.unfit_reason_;
  if (agent.has_pods_without_executor) {
    return "the master lists no executor for the agent's pods; if that lasts, drain the node and "
           "delete the pods that remain";
  }
  if (agent.executor_in_doubt_) return "the master has not said which executor runs on the agent";
  if (tasks_.totals_on(agent.id()).tasks >= contract::kMostTasksOfAnExecutor) {
    return "the agent's minion has too many tasks of deleted pods to end";
  }
  return std::nullopt;
}

bool AgentTable::may_have_files(const TrackedAgent& agent) const {
  if (agent.clear_ups.left_nothing && !agent.executor_) return false;
  return !agent.working_executor.empty() || has_unrecorded_files(agent.node_name_) ||
         records_files(cache_.find_node(agent.node_name_));
}

void AgentTable::note_files_on(const std::string& node_name) {
  if (records_files(cache_.find_node(node_name))) return;
  unrecorded_files_.insert(node_name);
  if (unrecorded_files_.size() > kMostWithUnrecordedFiles) {
    unrecorded_files_.erase(unrecorded_files_.begin());
  }
}

bool AgentTable::update(const std::vector<mesos::Agent>& listed) {
  std::set<mesos::AgentId> ids;
  bool joined = false;
  for (mesos::Agent info : listed) {
    ids.insert(info.id);
    TrackedAgent& agent = agents_[info.id];
    // This part changes all the time, and is no reason to match agents and Nodes again.
    agent.allocated_ = std::exchange(info.allocated, {});
    if (agent.info_ == info) continue;
    // Its executor may have ended while it was away, and no event says so.
    if (info.connected && !agent.info_.connected) joined = agent.executor_in_doubt_ = true;
    agent.info_ = std::move(info);
    stale_ = true;
  }
  const auto is_unlisted = [&](const auto& entry) { return !ids.contains(entry.first); };
  for (auto& [id, agent] : agents_) {
    if (ids.contains(id)) continue;
    set_wants_minion(agent, false);
    if (!agent.node_ || !synced_) continue;
    missing_agents_[agent.node_name_] = {context_.now(), true};
    context_.act(warning_about(agent, contract::kUnreachableReason, contract::kUnreachableMessage));
  }
  if (std::erase_if(agents_, is_unlisted) > 0) stale_ = true;
  if (!joined) return false;
  context_.act(action::ListExecutors{});
  // Its offers may have come, and been declined, before it was listed.
  offers_.request_revive();
  return true;
}

void AgentTable::update_node(const NodePointer& before, const NodePointer& after) {
  const std::string& name = (after ? after : before)->meta.name;
  cache_.update_node(name, after);
  if (records_files(after)) unrecorded_files_.erase(name);
  if (!after && records_files(before)) note_files_on(name);
  if (!before || !after || cache_.is_ours(*before) != cache_.is_ours(*after) ||
      agent_named_by(*before) != agent_named_by(*after)) {
    stale_ = true;
    return;
  }
  if (TrackedAgent* agent = find_by_node(name); agent != nullptr && agent->node_) {
    cache_.replace_schedulable_node(*agent->node_, *after);
    agent->node_ = after;
    if (before->meta.annotation(kRetireAnnotation) != after->meta.annotation(kRetireAnnotation)) {
      follow_retire_annotation(*agent);
    }
  }
  if (after->has_taint(kUnreachableTaint) && !before->has_taint(kUnreachableTaint)) {
    for (const kube::Uid& uid : cache_.pods_on(name)) pods_.review_soon(uid);
  }
  if (before->meta.labels != after->meta.labels || before->taints != after->taints ||
      before->cordoned != after->cordoned) {
    rescan_.request();
  }
  if (before->extended_allocatable != after->extended_allocatable) {
    rescan_.request();
    offers_.request_revive();
  }
  // An offer may have been declined only because the Node lacked this label.
  if (after->meta.label(contract::kCgroupVersionLabel) !=
      before->meta.label(contract::kCgroupVersionLabel)) {
    offers_.request_revive();
  }
}

void AgentTable::follow_retire_annotation(TrackedAgent& agent) {
  agent.request_closed = false;
  rescan_.request();
  const std::string* value = find_in(agent.node_->meta.annotations, kRetireAnnotation);
  if (value == nullptr || agent.is_asked_to_end_if_idle() || agent.is_asked_to_upgrade()) return;
  context_.act(warning_about(
      agent, "InvalidAnnotation",
      fmt::format("the annotation {} is \"{}\"; set it to {}, {}, {}, {} or {}", kRetireAnnotation,
                  printable(*value, 100), kRetireIfIdle, kRetireIfOutdated, kRetireByForce,
                  kRetireByEviction, kRetireByForcedEviction)));
}

void AgentTable::mark_synced() {
  if (!std::exchange(synced_, true)) stale_ = true;
}

// Time without a master is no evidence that an agent has gone.
void AgentTable::master_lost() {
  synced_ = false;
  missing_agents_.clear();
}

void AgentTable::refresh() {
  while (const auto id = unfit_expiries_.take_due(context_.now())) {
    TrackedAgent* agent = find(*id);
    if (agent == nullptr) continue;
    if (agent->unfit_until_ > context_.now()) {
      unfit_expiries_.add_at(agent->unfit_until_, *id);
    } else {
      agent->unfit_reason_.clear();
      rescan_.request();
    }
  }
  if (!std::exchange(stale_, false)) return;
  assign_nodes();
  review_pods_and_tasks();
}

// An agent keeps the Node that names it for as long as the master lists it, so that a second agent
// with the same host name cannot take the first one's pods.
void AgentTable::assign_nodes() {
  by_node_.clear();
  for (auto& [id, agent] : agents_) {
    agent.admitted_ = context_.settings().agent_selector.matches(agent.info_.attributes);
    agent.node_name_.clear();
    agent.node_ = nullptr;
  }
  for (const auto& [name, node] : cache_.nodes()) {
    TrackedAgent* agent = cache_.is_ours(*node) ? find(agent_named_by(*node)) : nullptr;
    // The annotation alone is not trusted: a node can edit it, and Mesos readmits a lost agent's id
    // from any address.
    if (agent == nullptr || name != node_name_for(agent->info_.hostname) ||
        (agent->info_.connected && !may_take_over(*agent, *node))) {
      continue;
    }
    agent->node_name_ = name;
    agent->node_ = node;
    agent->conflict_.clear();
    by_node_[name] = agent->id();
  }
  std::vector<const Node*> schedulable;
  for (auto& [id, agent] : agents_) {
    if (!agent.node_ && agent.admitted_ && agent.info_.connected) assign_node_name(agent);
    if (agent.node_ && agent.admitted_) schedulable.push_back(agent.node_.get());
  }
  cache_.set_schedulable_nodes(std::move(schedulable));

  const auto missing_before = std::exchange(missing_agents_, {});
  for (const auto& [name, node] : cache_.nodes()) {
    if (!cache_.is_ours(*node) || by_node_.contains(name)) continue;
    const MissingAgent* known = find_in(missing_before, name);
    missing_agents_[name] = known != nullptr ? *known : MissingAgent{context_.now()};
  }
}

void AgentTable::assign_node_name(TrackedAgent& agent) {
  const std::string name = node_name_for(agent.info_.hostname);
  const NodePointer& node = cache_.find_node(name);
  std::string conflict;
  if (name.empty()) {
    conflict = "no node name can be made of the agent's host name; give it a --hostname";
  } else if (node && !cache_.is_ours(*node)) {
    conflict = fmt::format(
        "the Node {} was not made by this scheduler; delete it, or give the agent another "
        "--hostname",
        name);
  } else if (node && !may_take_over(agent, *node)) {
    conflict = fmt::format(
        "the Node {} belongs to an agent at another address; if that machine has moved, delete the "
        "Node",
        name);
  } else if (!by_node_.emplace(name, agent.id()).second) {
    conflict =
        fmt::format("another agent has the node name {}; give each a --hostname of its own", name);
  } else {
    agent.node_name_ = name;
  }
  if (!conflict.empty() && conflict != agent.conflict_) {
    context_.act(warning_about(agent, "AgentUnused", conflict));
  }
  agent.conflict_ = conflict;
}

// An agent that takes a Node over gets its certificates, and with them the secrets of its pods.
bool AgentTable::may_take_over(const TrackedAgent& agent, const Node& node) const {
  const std::string recorded = node.meta.annotation(kAgentIpAnnotation);
  return !context_.settings().issues_certificates ||
         agent.info_.ip == (recorded.empty() ? node.ip : recorded);
}

// What becomes of a pod without a task, or of an unreachable task, depends on the agents' Nodes.
void AgentTable::review_pods_and_tasks() {
  for (const auto& [uid, tracked] : pods_) {
    if (!tracked.has_task()) pods_.review_soon(uid);
  }
  for (const auto& [id, each] : tasks_) {
    if (each.stage != TrackedTask::Stage::kUnreachable) continue;
    TrackedTask& task = tasks_.modify(id);
    const TrackedAgent* agent = find(task.agent());
    if (agent != nullptr && agent->info_.connected) task.retry_at = context_.now();
  }
}

void AgentTable::set_launched_executor(TrackedAgent& agent, mesos::Executor executor) {
  agent.minion_ = {.revision = template_of(executor.id).str()};
  agent.upgrade.attempt.clear();
  agent.upgrade.is_unresponsive = false;
  agent.network_mode_at_start_ = network_mode_of(executor);
  agent.executor_ = std::move(executor);
  agent.shutdowns.unanswered = 0;
  agent.working_executor = {};
  agent.clear_ups.left_nothing = false;
  agent.drained_ = false;
  agent.executor_changed_at_ = context_.now();
}

void AgentTable::set_listed_executor(TrackedAgent& agent, const mesos::Executor& executor) {
  const bool is_same = agent.executor_ && agent.executor_->id == executor.id;
  if (!reports_revision(executor)) {
    agent.minion_ = {
        .revision = template_of(executor.id).str(),
        .plan = {UpgradeMethod::kEviction, "its minion is too old to be upgraded in place"}};
  } else if (!is_same || agent.executor_in_doubt_) {
    // Mesos may have started it again, as it first was.
    agent.minion_.reset();
    agent.upgrade.next_routine_query = context_.now();
  }
  if (!is_same) agent.network_mode_at_start_ = network_mode_of(executor);
  agent.executor_ = executor;
}

void AgentTable::set_minion(TrackedAgent& agent, KnownMinion minion) {
  const bool was_closed = agent.is_being_upgraded(context_.settings());
  agent.minion_ = std::move(minion);
  if (was_closed != agent.is_being_upgraded(context_.settings())) rescan_.request();
}

void AgentTable::end_executor(TrackedAgent& agent, bool may_restart) {
  if (may_restart) {
    agent.executor_in_doubt_ = true;
  } else {
    agent.executor_.reset();
  }
  agent.executor_changed_at_ = context_.now();
}

void AgentTable::write_off_executor(TrackedAgent& agent) {
  agent.phantoms_.push_back(*std::exchange(agent.executor_, std::nullopt));
  agent.executor_changed_at_ = context_.now();
  offers_.request_revive();
  rescan_.request();
}

void AgentTable::set_executor_in_doubt(TrackedAgent& agent, bool in_doubt) {
  if (!std::exchange(agent.executor_in_doubt_, in_doubt) || in_doubt) return;
  offers_.request_revive();
  rescan_.request();
}

void AgentTable::mark_unfit(TrackedAgent& agent, const std::string& why) {
  // The tasks of one launch all fail together, and count once.
  if (agent.is_unfit()) return;
  agent.unfit_reason_ = why.empty() ? "its executor gave no reason" : why;
  agent.unfit_until_ = context_.now() + agent.unfit_backoff_.next(context_.random());
  unfit_expiries_.add_at(agent.unfit_until_, agent.id());
  context_.act(warning_about(agent, "AgentUnfit", agent.unfit_reason_));
  rescan_.request();
}

void AgentTable::set_in_maintenance(TrackedAgent& agent, bool in_maintenance) {
  if (std::exchange(agent.in_maintenance_, in_maintenance) != in_maintenance) rescan_.request();
}

void AgentTable::set_retirement(TrackedAgent& agent, bool drained, bool retiring) {
  if ((drained || retiring) != (agent.drained_ || agent.retiring_)) rescan_.request();
  agent.drained_ = drained;
  agent.retiring_ = retiring;
}

void AgentTable::set_wants_minion(TrackedAgent& agent, bool wanted) {
  if (std::exchange(agent.wants_minion_, wanted) == wanted) return;
  minions_wanted_ += wanted ? 1 : -1;
  if (wanted) offers_.request_revive();
}

}  // namespace minion::scheduler
