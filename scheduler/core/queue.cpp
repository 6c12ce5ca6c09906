#include "scheduler/core/queue.h"

#include <algorithm>

#include "scheduler/core/outlook.h"
#include "scheduler/core/probation.h"
#include "scheduler/core/reservations.h"
#include "scheduler/core/residents.h"

namespace minion::scheduler {
namespace {

// Mesos allocates once a second by default, so an offer that is coming has come by then.
constexpr Duration kPatienceForOffers = 3s;
constexpr Duration kLongestBetweenLooks = 60s;
constexpr Duration kLeastBetweenRethinks = 500ms;

// Tests of a pod against an agent. A decision stops at the first figure, and the next one goes on.
// Each earns a rest before the whole queue is tested again, so that this takes little of the time.
constexpr std::int64_t kMostTestsInOneDecision = 50'000;
constexpr Duration kRestAfterOneTest = 10us;
constexpr Duration kLongestRest = 10s;
constexpr std::int64_t kTestsToPrepareOnePod = 10;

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

void look_at_agents(State& state, PodRecord& record, Waiting& waiting, Outlook& outlook) {
  const Pod& pod = *record.pod;
  const Placer placer = placer_for(state, pod, *waiting.demand);
  if (waiting.reservation && !review_reservation(state, record, waiting, placer)) return;
  const bool overdue = waiting.suitable_agents != 0 && waiting.explain_at <= state.now;
  Outlook::Verdict verdict = outlook.judge(pod, waiting, placer, overdue);

  if (verdict.suitable != 0 && verdict.suitable != waiting.suitable_agents) {
    state.revive_wanted = true;
    if (!waiting.open_from) waiting.open_from = state.revives + 1;
    if (waiting.suitable_agents == 0) waiting.explain_at = state.now + kPatienceForOffers;
  }
  set_suitable_agents(state, waiting, verdict.suitable);
  waiting.stuck = (verdict.suitable == 0 || overdue) && !record.failed_launch;
  if (record.failed_launch) {
    set_reason(state, pod, waiting, describe_failed_launch(state, *record.failed_launch));
  } else if (waiting.stuck) {
    set_reason(state, pod, waiting, std::move(verdict.reason));
  } else {
    state.queue_agenda.at(waiting.explain_at, pod.meta.uid);
  }
}

// Nothing is kept, asked for or preempted for such a pod.
void hold_barred(State& state, PodRecord& record, Waiting& waiting, std::string reason) {
  set_suitable_agents(state, waiting, 0);
  waiting.stuck = false;
  if (std::exchange(waiting.reservation, std::nullopt)) relist(state, record);
  if (!waiting.nominated.empty()) nominate(state, record, waiting, "");
  set_reason(state, *record.pod, waiting, std::move(reason));
}

void review_waiting(State& state, PodRecord& record, Waiting& waiting, Outlook& outlook) {
  const kube::Uid& uid = record.pod->meta.uid;
  if (state.now < record.not_before) return state.queue_agenda.at(record.not_before, uid);
  if (Refusal barred = why_barred(state, record)) {
    hold_barred(state, record, waiting, std::move(*barred));
  } else if (waiting.demand) {
    look_at_agents(state, record, waiting, outlook);
  } else {
    set_reason(state, *record.pod, waiting, waiting.demand.error().message);
  }
  state.queue_agenda.at(state.now + kLongestBetweenLooks, uid);
  report_reason(state, record.pod, waiting);
}

// By name, which brings replicas into one decision, where they share a verdict.
void begin_rethinking(State& state) {
  state.rethink_at = TimePoint::max();
  state.rethought_at = state.now;
  state.rethink_rest = 0s;
  std::vector<const kube::Meta*> pods;
  pods.reserve(state.queue.size());
  for (const auto& entry : state.queue) pods.push_back(&state.pods.at(entry.first).pod->meta);
  std::sort(pods.begin(), pods.end(), [](const kube::Meta* one, const kube::Meta* other) {
    return std::tie(one->ns, one->name) < std::tie(other->ns, other->name);
  });
  for (const kube::Meta* pod : pods) state.queue_agenda.at(state.now, pod->uid);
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
  state.queue_agenda.soon(record.pod->meta.uid);
  set_suitable_agents(state, *waiting, 0);
  if (!waiting->demand) {
    waiting->reservation.reset();
    nominate(state, record, *waiting, "");
  }
  cut_backoff_short(state, record);
}

void rethink_queue(State& state) {
  const Duration rest = std::max(state.rethink_rest, kLeastBetweenRethinks);
  state.rethink_at = std::min(state.rethink_at, std::max(state.now, state.rethought_at + rest));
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
  state.queue_agenda.soon(record.pod->meta.uid);
  if (record.not_before <= state.now || record.pod->bound()) return;
  set_reason(state, *record.pod, waiting,
             "the pod will be tried again, because " + record.last_failure);
}

void cut_backoff_short(State& state, PodRecord& record) {
  if (record.pod->bound() || record.not_before <= state.now) return;
  record.not_before = state.now;
  state.queue_agenda.soon(record.pod->meta.uid);
}

void set_suitable_agents(State& state, Waiting& waiting, std::size_t hash) {
  if (waiting.suitable_agents != 0) --state.hopeful_pods;
  waiting.suitable_agents = hash;
  if (hash != 0) ++state.hopeful_pods;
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
  std::vector<std::pair<Rank, const PodPointer*>> ranked;
  for (const auto& [uid, waiting] : state.queue) {
    const PodPointer& pod = state.pods.at(uid).pod;
    if (!test(state, *pod, waiting)) continue;
    ranked.emplace_back(Rank(!pod->has_run(), -pod->priority, !pod->bound(),
                             waiting.destination().empty(), pod->meta.created, pod->meta.name),
                        &pod);
  }
  std::sort(ranked.begin(), ranked.end(), [](const auto& one, const auto& other) {
    return std::tie(one.first, (*one.second)->meta.uid) <
           std::tie(other.first, (*other.second)->meta.uid);
  });
  std::vector<PodPointer> pods;
  pods.reserve(ranked.size());
  for (const auto& [rank, pod] : ranked) pods.push_back(*pod);
  return pods;
}

void leave_queue(State& state, const kube::Uid& uid) {
  const auto left = state.queue.extract(uid);
  if (!left) return;
  state.queue_agenda.cancel(uid);
  set_suitable_agents(state, left.mapped(), 0);
  if (left.mapped().reservation) relist(state, state.pods.at(uid));
  if (left.mapped().destination().empty()) return;
  state.revive_wanted = true;
  rethink_queue(state);
}

void clear_queue(State& state) {
  while (!state.queue.empty()) leave_queue(state, kube::Uid(state.queue.begin()->first));
}

void review_queue(State& state) {
  if (state.rethink_at <= state.now) {
    state.rethink_at = state.rethought_at + state.rethink_rest;
    if (state.rethink_at <= state.now) begin_rethinking(state);
  }
  Outlook outlook(state);
  std::int64_t tests = 0;
  for (std::int64_t pods = 1; tests < kMostTestsInOneDecision; ++pods) {
    const auto uid = state.queue_agenda.take_due(state.now);
    if (!uid) break;
    review_waiting(state, state.pods.at(*uid), state.queue.at(*uid), outlook);
    tests = outlook.tests() + pods * kTestsToPrepareOnePod;
  }
  state.rethink_rest = std::min(state.rethink_rest + tests * kRestAfterOneTest, kLongestRest);
}

}  // namespace minion::scheduler
