#include "scheduler/core/queue.h"

#include <algorithm>

#include "scheduler/core/candidates.h"

namespace minion::scheduler {
namespace {

// Mesos allocates once a second by default, so an offer that is coming has come by then.
constexpr Duration kPatienceForOffers = 3s;
constexpr Duration kLongestBetweenLooks = 60s;
constexpr Duration kLeastBetweenRethinks = 500ms;

// Each agent as a whole, and as it was last offered.
struct Outlook {
  explicit Outlook(State& state) : snapshot(state) {
    for (auto& [id, site] : state.sites) {
      agents.emplace_back(snapshot.whole(site), snapshot.offered(site, site.last_offered));
    }
  }

  Snapshot snapshot;
  std::vector<std::pair<Prospect, Prospect>> agents;
};

void set_reason(State& state, const Pod& pod, Waiting& waiting, std::string reason) {
  if (reason == waiting.reason) return;
  state.warn(pod, "FailedScheduling", reason);
  waiting.reason = std::move(reason);
  waiting.reported_version.clear();
}

// The write is dropped if the pod has changed meanwhile, and that change brings us back here.
void report_reason(State& state, const PodPointer& pod, Waiting& waiting) {
  if (waiting.reason.empty() || pod->bound()) return;
  const kube::Condition* condition = pod->status.find_condition("PodScheduled");
  if (condition != nullptr && condition->message == waiting.reason) return;
  if (waiting.reported_version == pod->meta.resource_version) return;
  waiting.reported_version = pod->meta.resource_version;
  state.actions.emplace_back(
      action::DenyCondition{pod, "PodScheduled", "Unschedulable", waiting.reason});
}

void look_at_agents(State& state, const Pod& pod, Waiting& waiting, const Outlook& outlook) {
  const Placer placer({pod, *waiting.demand, outlook.snapshot.cluster(), state.settings});
  const auto refuse = [&](const Prospect& prospect) {
    return prospect.refusal ? prospect.refusal : placer.filter(prospect.candidate);
  };
  const bool overdue = waiting.suitable_agents != 0 && waiting.explain_at <= state.now;
  Tally tally;
  std::size_t suitable = 0;
  for (const auto& [whole, offered] : outlook.agents) {
    if (pod.bound() && whole.site->node_name != pod.spec.node_name) continue;
    if (const Refusal refusal = refuse(whole)) {
      tally.add(*refusal);
      continue;
    }
    suitable = (suitable * 31 + std::hash<mesos::AgentId>()(whole.site->agent.id)) | 1U;
    if (!overdue) continue;
    tally.add(offered.site->last_offered.lots().empty()
                  ? "Mesos offers none of the agent's resources"
                  : refuse(offered).value_or("Mesos has not offered the agent's resources again"));
  }

  if (suitable != 0 && suitable != waiting.suitable_agents) {
    state.revive_wanted = true;
    if (!waiting.open_from) waiting.open_from = state.revives + 1;
    if (waiting.suitable_agents == 0) waiting.explain_at = state.now + kPatienceForOffers;
  }
  waiting.suitable_agents = suitable;
  if (suitable == 0 || overdue) {
    set_reason(state, pod, waiting, tally.str());
  } else {
    waiting.look_at = waiting.explain_at;
  }
}

}  // namespace

void enqueue(State& state, const PodRecord& record) {
  const kube::Uid& uid = record.pod->meta.uid;
  if (!state.queue.contains(uid)) {
    Waiting& waiting = state.queue[uid];
    waiting.demand = demand_of(*record.pod, state.settings);
    waiting.since = state.now;
    waiting.look_at = std::max(state.now, record.not_before);
    if (record.not_before > state.now && !record.pod->bound()) {
      set_reason(state, *record.pod, waiting,
                 "the pod will be tried again, because " + record.last_failure);
    }
  }
  report_reason(state, record.pod, state.queue.at(uid));
}

void reconsider(State& state, const PodRecord& record) {
  Waiting* waiting = find_in(state.queue, record.pod->meta.uid);
  if (waiting == nullptr) return;
  waiting->demand = demand_of(*record.pod, state.settings);
  waiting->since = state.now;
  waiting->look_at = std::max(state.now, record.not_before);
  waiting->suitable_agents = 0;
}

void rethink_queue(State& state) {
  state.rethink_at = std::max(state.now, state.rethought_at + kLeastBetweenRethinks);
}

void back_off(State& state, PodRecord& record) {
  if (!record.backoff) {
    const Demand demand =
        demand_of(*record.pod, state.settings)
            .value_or(Demand{.initial_backoff = state.settings.initial_pod_backoff,
                             .max_backoff = state.settings.max_pod_backoff});
    record.backoff.emplace(demand.initial_backoff, demand.max_backoff);
  }
  record.not_before = state.now + record.backoff->next(state.random);
}

TimePoint review_queue(State& state) {
  const bool rethink = state.rethink_at <= state.now;
  if (rethink) {
    state.rethink_at = TimePoint::max();
    state.rethought_at = state.now;
  }
  std::optional<Outlook> outlook;
  TimePoint next = state.rethink_at;
  for (auto& [uid, waiting] : state.queue) {
    if (rethink || waiting.look_at <= state.now) {
      const PodRecord& record = state.pods.at(uid);
      if (record.not_before <= state.now) {
        waiting.look_at = state.now + kLongestBetweenLooks;
        if (waiting.demand && !outlook) outlook.emplace(state);
        if (waiting.demand) look_at_agents(state, *record.pod, waiting, *outlook);
        if (!waiting.demand)
          set_reason(state, *record.pod, waiting, waiting.demand.error().message);
        report_reason(state, record.pod, waiting);
      }
    }
    next = std::min(next, waiting.look_at);
  }
  return next;
}

}  // namespace minion::scheduler
