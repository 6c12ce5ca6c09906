#include "scheduler/core/queue.h"

#include <algorithm>

#include "scheduler/core/reservations.h"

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
    for (const auto& [uid, waiting] : state.queue) promised.insert(waiting.destination());
  }

  Snapshot snapshot;
  std::vector<std::pair<Prospect, Prospect>> agents;
  std::set<std::string> promised;  // The nodes on which room is kept for some pod.
};

void report_nomination(State& state, const PodPointer& pod, Waiting& waiting) {
  if (pod->bound() || pod->nominated_node == waiting.nominated) return;
  const std::string sending = waiting.nominated + "/" + pod->meta.resource_version;
  if (std::exchange(waiting.sent_nomination, sending) == sending) return;
  state.actions.emplace_back(action::Nominate{pod, waiting.nominated});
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

void look_at_agents(State& state, PodRecord& record, Waiting& waiting, const Outlook& outlook) {
  const Pod& pod = *record.pod;
  const Placer placer({pod, *waiting.demand, outlook.snapshot.cluster(), state.settings},
                      state.plugins);
  if (waiting.reservation && !review_reservation(state, record, waiting, placer, outlook.snapshot))
    return;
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
    const std::string& node = whole.site->node_name;
    if (node != waiting.destination() && outlook.promised.contains(node)) {
      tally.add("the room on the node is kept for another pod");
    } else if (offered.site->last_offered.lots().empty()) {
      tally.add("Mesos offers none of the agent's resources");
    } else {
      tally.add(refuse(offered).value_or("Mesos has not offered the agent's resources again"));
    }
  }

  if (suitable != 0 && suitable != waiting.suitable_agents) {
    state.revive_wanted = true;
    if (!waiting.open_from) waiting.open_from = state.revives + 1;
    if (waiting.suitable_agents == 0) waiting.explain_at = state.now + kPatienceForOffers;
  }
  waiting.suitable_agents = suitable;
  waiting.stuck = suitable == 0 || overdue;
  if (waiting.stuck) {
    set_reason(state, pod, waiting, tally.str());
  } else {
    waiting.look_at = std::min(waiting.look_at, waiting.explain_at);
  }
}

}  // namespace

void enqueue(State& state, const PodRecord& record) {
  const kube::Uid& uid = record.pod->meta.uid;
  if (!state.queue.contains(uid)) {
    Waiting& waiting = state.queue[uid];
    waiting.demand = demand_of(*record.pod, state.settings);
    waiting.since = state.now;
    if (state.settings.preemption && !record.pod->bound())
      waiting.nominated = record.pod->nominated_node;
    if (record.pod->has_run()) waiting.home = record.pod->spec.node_name;
    postpone(state, record, waiting);
  }
  report_reason(state, record.pod, state.queue.at(uid));
  report_nomination(state, record.pod, state.queue.at(uid));
}

void reconsider(State& state, PodRecord& record) {
  Waiting* waiting = find_in(state.queue, record.pod->meta.uid);
  if (waiting == nullptr) return;
  waiting->demand = demand_of(*record.pod, state.settings);
  waiting->since = state.now;
  waiting->look_at = std::max(state.now, record.not_before);
  waiting->suitable_agents = 0;
  if (!waiting->demand) {
    waiting->reservation.reset();
    nominate(state, record, *waiting, "");
  }
  cut_backoff_short(state, record, *waiting);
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

void postpone(State& state, const PodRecord& record, Waiting& waiting) {
  waiting.look_at = std::max(state.now, record.not_before);
  if (record.not_before <= state.now || record.pod->bound()) return;
  set_reason(state, *record.pod, waiting,
             "the pod will be tried again, because " + record.last_failure);
}

void cut_backoff_short(State& state, PodRecord& record, Waiting& waiting) {
  if (record.pod->bound() || record.not_before <= state.now) return;
  record.not_before = waiting.look_at = state.now;
}

void set_reason(State& state, const Pod& pod, Waiting& waiting, std::string reason) {
  if (reason == waiting.reason) return;
  state.warn(pod, "FailedScheduling", reason);
  waiting.reason = std::move(reason);
  waiting.reported_version.clear();
}

void nominate(State& state, const PodRecord& record, Waiting& waiting, const std::string& node) {
  // The room that was kept for it may have been declined for a long time.
  if (!std::exchange(waiting.nominated, node).empty()) state.revive_wanted = true;
  report_nomination(state, record.pod, waiting);
  rethink_queue(state);
}

// A pod that was running gets its own room back before any other is served. Within one priority,
// those that have a node come first, then those for which room is kept, and then the oldest.
std::vector<PodPointer> in_order_of_precedence(const State& state,
                                               bool (*test)(const State&, const Pod&,
                                                            const Waiting&)) {
  using Rank = std::tuple<bool, std::int64_t, bool, bool, WallTime, std::string_view>;
  std::multimap<Rank, PodPointer> ranked;
  for (const auto& [uid, waiting] : state.queue) {
    const PodPointer& pod = state.pods.at(uid).pod;
    if (!test(state, *pod, waiting)) continue;
    ranked.emplace(Rank(!pod->has_run(), -pod->priority, !pod->bound(),
                        waiting.destination().empty(), pod->meta.created, pod->meta.name),
                   pod);
  }
  std::vector<PodPointer> pods;
  for (auto& [rank, pod] : ranked) pods.push_back(std::move(pod));
  return pods;
}

void leave_queue(State& state, const kube::Uid& uid) {
  const auto left = state.queue.extract(uid);
  if (!left || left.mapped().destination().empty()) return;
  state.revive_wanted = true;
  rethink_queue(state);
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
      PodRecord& record = state.pods.at(uid);
      if (record.not_before <= state.now) {
        waiting.look_at = state.now + kLongestBetweenLooks;
        if (waiting.demand && !outlook) outlook.emplace(state);
        if (waiting.demand) look_at_agents(state, record, waiting, *outlook);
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
