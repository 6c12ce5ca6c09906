#include "scheduler/core/agents/upgrade_minions.h"

#include "common/base/strings.h"
#include "scheduler/core/agents/executors.h"
#include "scheduler/core/agents/minion_task.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

using contract::UpgradeStage;

constexpr Duration kBetweenOrders = 5s;
constexpr Duration kBetweenQueries = 1s;
// A minion reports each change, but that report may be lost.
constexpr Duration kReportLifetime = 10min;
// Launches must not queue behind a new scheduler's queries to thousands of minions.
constexpr int kRoutineQueriesPerPoll = 100;
// That is a minute. A minion on trial that hangs is replaced well within it.
constexpr int kMostSilentPolls = 30;
constexpr const char* kUnresponsive = "its minion does not answer the scheduler; roll with --evict";

bool is_under_way(const std::optional<contract::UpgradeStatus>& status) {
  return status && status->stage != UpgradeStage::kFailed;
}

bool wants_upgrade_in_place(const Settings& settings, const TrackedAgent& agent) {
  const bool asked = agent.is_being_upgraded(settings) || agent.upgrade.due_unasked;
  return asked && agent.is_outdated(settings) && !agent.is_being_replaced(settings) &&
         agent.minion()->plan.method == UpgradeMethod::kInPlace;
}

// The agent's environment may have set what the arguments leave out.
std::optional<NetworkMode> reported_network_mode(const contract::RevisionReport& report) {
  if (!report.pod_flags.contains("pod-network")) return std::nullopt;
  return network_mode_in(report.pod_flags);
}

}  // namespace

std::optional<NodeUpgrade> describe_upgrade(const Settings& settings, const TrackedAgent& agent) {
  if (!agent.is_outdated(settings)) return std::nullopt;
  if (agent.upgrade.is_unresponsive && !agent.is_being_upgraded(settings)) {
    return NodeUpgrade{settings.executor.id.str(),
                       {UpgradeMethod::kInPlace, "nothing speaks against that"},
                       "",
                       kUnresponsive};
  }
  if (!agent.minion()) return std::nullopt;
  NodeUpgrade upgrade{settings.executor.id.str(), agent.minion()->plan};
  const std::optional<contract::UpgradeStatus>& status = agent.minion()->upgrade;
  if (agent.is_being_replaced(settings)) {
    upgrade.progress = "evicting its pods and replacing its minion";
  } else if (is_under_way(status)) {
    upgrade.progress = status->str();
  } else if (agent.is_being_upgraded(settings)) {
    upgrade.progress = "waiting for the minion";
  } else if (status && status->revision == upgrade.to) {
    upgrade.failure = status->message;
  }
  return upgrade;
}

void MinionUpgrader::reported(const mesos::event::Message& from,
                              const contract::RevisionReport& report) {
  TrackedAgent* agent = agents_.find(from.agent);
  if (agent == nullptr || !agent->executor() || agent->executor()->id != from.executor ||
      !reports_revision(*agent->executor())) {
    return;
  }
  agents_.set_minion(
      *agent, {.revision = printable(report.revision.id, 100),
               .version = printable(report.version, 100),
               .plan = plan_upgrade(context_.settings().executor, *agent->executor(), report),
               .upgrade = report.upgrade,
               .reported_at = context_.now(),
               .network_mode = reported_network_mode(report)});
  agent->upgrade.unanswered_queries.reset();
  agent->upgrade.silent_polls = 0;
  agent->upgrade.is_unresponsive = false;
  changed_.insert(from.agent);
}

void MinionUpgrader::node_changed(const Node& node) {
  if (!node.meta.annotations.contains(kRetireAnnotation)) return;
  if (const TrackedAgent* agent = agents_.find_by_node(node.meta.name))
    changed_.insert(agent->id());
}

void MinionUpgrader::run(bool newly_polled) {
  for (const mesos::AgentId& id : std::exchange(changed_, {})) {
    if (TrackedAgent* agent = agents_.find(id)) review(*agent);
  }
  if (!newly_polled) return;
  routine_queries_left_ = kRoutineQueriesPerPoll;
  for (auto& [id, agent] : agents_) {
    give_up_if_silent(agent);
    review(agent);
  }
}

void MinionUpgrader::review(TrackedAgent& agent) {
  drop_request_if_lapsed(agent);
  if (!agent.info().connected || !agent.executor() || agent.is_executor_in_doubt()) return;
  ask_if_unheard(agent);
  if (!agent.minion()) {
    if (agent.is_asked_to_upgrade()) ask(agent);
    return;
  }
  const std::optional<contract::UpgradeStatus>& status = agent.minion()->upgrade;
  const Settings& settings = context_.settings();
  const bool is_wanted = wants_upgrade_in_place(settings, agent);
  if (is_under_way(status) && (!is_wanted || status->revision != settings.executor.id.str())) {
    return ask(agent, {.called_off = status->attempt});
  }
  // The order may have been an earlier scheduler's.
  if (status && status->stage == UpgradeStage::kOnTrial) return ask(agent);
  if (is_wanted) return follow_attempt(agent);

  if (!agent.is_outdated(settings)) conclude(agent);
  agent.upgrade.attempt.clear();
  agent.upgrade.due_unasked = false;
}

// The two clocks may differ, so only a change of the annotation counts, and not the time in it.
void MinionUpgrader::drop_request_if_lapsed(TrackedAgent& agent) {
  TrackedAgent::Upgrade& upgrade = agent.upgrade;
  const std::string renewal =
      agent.is_asked_to_upgrade() ? agent.node()->meta.annotation(kRetireRenewedAnnotation) : "";
  if (std::exchange(upgrade.renewal, renewal) != renewal) {
    upgrade.renewed_at = context_.now();
    if (std::exchange(upgrade.lapsed, false)) agent.request_closed = false;
  }
  if (renewal.empty() || agent.request_closed) return;
  // Its operator may have been told that no pod would be evicted for that other revision.
  const bool is_for_another = !renewal.starts_with(context_.settings().executor.id.str() + " ");
  if (!is_for_another && context_.now() < upgrade.renewed_at + kRetireLifetime) return;
  agent.request_closed = upgrade.lapsed = true;
  const std::string why = is_for_another
                              ? "is for another revision than this scheduler's"
                              : "has been silent for " + format_duration(kRetireLifetime);
  context_.act(warning_about(
      agent, "RollAbandoned",
      fmt::format("the roll that asked to upgrade this node {}; its request is dropped", why)));
}

// It counts polls, since time without a master says nothing about the minion.
void MinionUpgrader::give_up_if_silent(TrackedAgent& agent) {
  const Settings& settings = context_.settings();
  const bool is_awaited = agent.is_asked_to_upgrade() && !agent.request_closed &&
                          agent.info().connected && agent.executor() &&
                          !agent.is_being_replaced(settings) &&
                          (!agent.minion() || agent.is_outdated(settings));
  agent.upgrade.silent_polls = is_awaited ? agent.upgrade.silent_polls + 1 : 0;
  if (agent.upgrade.silent_polls < kMostSilentPolls) return;
  agent.request_closed = agent.upgrade.is_unresponsive = true;
  context_.act(warning_about(agent, "MinionUpgradeFailed", kUnresponsive));
}

void MinionUpgrader::follow_attempt(TrackedAgent& agent) {
  TrackedAgent::Upgrade& upgrade = agent.upgrade;
  if (upgrade.attempt.empty()) {
    upgrade.attempt = context_.random().hex(12);
    upgrade.next_order = context_.now();
  }
  const std::optional<contract::UpgradeStatus>& status = agent.minion()->upgrade;
  if (!status || status->attempt != upgrade.attempt) return order(agent);
  if (is_under_way(status)) return ask(agent);

  context_.act(warning_about(agent, "MinionUpgradeFailed",
                             fmt::format("its minion stays at {}, since {} has failed: {}",
                                         agent.revision(), status->revision, status->message)));
  if (agent.is_asked_to_upgrade()) agent.request_closed = true;
  upgrade.attempt.clear();
  upgrade.due_unasked = false;
}

// For an agent that is up to date. A minion that Mesos has just started must first show that it
// works.
void MinionUpgrader::conclude(TrackedAgent& agent) {
  if (!agent.upgrade.attempt.empty() && agent.node()) {
    context_.act(action::RecordEvent{"Node", agent.node()->meta, false, "MinionUpgraded",
                                     "its minion now runs " + agent.revision()});
  }
  if (agent.is_asked_to_upgrade() && agent.has_working_executor()) {
    agent.request_closed = true;
  }
}

void MinionUpgrader::order(TrackedAgent& agent) {
  if (context_.now() < agent.upgrade.next_order) return;
  agent.upgrade.next_order = context_.now() + kBetweenOrders;
  const Settings& settings = context_.settings();
  const ExecutorTemplate& wanted = settings.executor;
  const mesos::Amounts needs = executor_needs(settings, agent);
  contract::UpgradeOrder order{
      .attempt = agent.upgrade.attempt,
      .revision = wanted.revision,
      .program_url = wanted.program_url,
      .program_size = wanted.program_size,
      .static_pods = wanted.static_pods,
      .needs = {{needs.cpu - minion_task_size().cpu, needs.memory - minion_task_size().memory}},
      .min_ready = settings.upgrade_min_ready,
      .timeout = settings.upgrade_timeout};
  for (const auto [first, last] : needs.ports.ranges()) {
    for (int port = first; port <= last; ++port) order.needs.ports.push_back(port);
  }
  warn_of_unreserved_ports(context_, agent);
  context_.call(mesos::call::Message{agent.id(), agent.executor()->id, encode_order(order).dump()});
}

void MinionUpgrader::ask(TrackedAgent& agent, const contract::RevisionQuery& query) {
  if (context_.now() < agent.upgrade.asked_at + kBetweenQueries) return;
  agent.upgrade.asked_at = context_.now();
  context_.call(mesos::call::Message{agent.id(), agent.executor()->id, encode_query(query).dump()});
}

void MinionUpgrader::ask_if_unheard(TrackedAgent& agent) {
  const TimePoint now = context_.now();
  const auto& minion = agent.minion();
  const bool is_heard =
      minion && minion->reported_at && now < *minion->reported_at + kReportLifetime;
  if (is_heard || now < agent.upgrade.next_routine_query || routine_queries_left_ == 0) return;
  agent.upgrade.next_routine_query = now + agent.upgrade.unanswered_queries.next(context_.random());
  // A minion that is starting reports unasked.
  if (!agent.has_working_executor() || !reports_revision(*agent.executor())) return;
  --routine_queries_left_;
  ask(agent);
}

}  // namespace minion::scheduler
