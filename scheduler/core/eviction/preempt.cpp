#include "scheduler/core/eviction/preempt.h"

#include <algorithm>

namespace minion::scheduler {
namespace {

// Selecting victims on an agent tests the preemptor once for each pod there. These bounds make a
// round sample a large cluster, and keep it to a fraction of a second.
constexpr int kMostAgentsForOnePod = 100;
constexpr int kMostAgentsInOneRound = 500;
constexpr std::size_t kMostWorkInOneRound = 10'000'000;

constexpr Duration kDelayAfterNoPlan = 5s;
constexpr Duration kTimeForRoomToBeOffered = 30s;

}  // namespace

struct Preemptor::Plan {
  const TrackedAgent* agent = nullptr;
  std::vector<TrackedPod*> victims;  // The most important comes first.

  auto cost() const {
    return std::pair(victims.empty() ? INT64_MIN : victims.front()->pod()->priority,
                     victims.size());
  }
};

// One call of run().
struct Preemptor::Round {
  DisruptionsAllowed& disruptions;
  Agents available;
  NominatedPods nominated;
  int agents_tried = 0;
  std::size_t work = 0;

  bool is_exhausted() const {
    return agents_tried >= kMostAgentsInOneRound || work >= kMostWorkInOneRound;
  }

  bool has_room(const VictimSelector::Inputs& inputs, const Agents& agents) {
    const Placer placer = inputs.candidates.placer_for(inputs.preemptor, inputs.demand);
    work += 100 * agents.size();
    return std::ranges::any_of(agents, [&](const AgentAllocation* each) {
      return each->settled && VictimSelector(inputs, *each, each->free()).fits(placer);
    });
  }

  // Without `counts_on_free`, the victims alone must make the room.
  std::optional<Plan> cheapest_plan(const VictimSelector::Inputs& inputs, const Agents& agents,
                                    bool counts_on_free) {
    const auto is_lower = [&](const TrackedPod* each) {
      return each->pod()->priority < inputs.preemptor.priority;
    };
    std::optional<Plan> best;
    int tried = 0;
    for (const AgentAllocation* each : agents) {
      if (!each->settled || std::ranges::none_of(each->pods, is_lower)) continue;
      VictimSelector selector(inputs, *each, counts_on_free ? each->free() : mesos::Resources());
      if (auto victims = selector.select(disruptions)) {
        Plan plan{each->agent, std::move(*victims)};
        if (!best || plan.cost() < best->cost()) best = std::move(plan);
      }
      work += selector.work();
      ++tried;
      if (tried == kMostAgentsForOnePod || work >= kMostWorkInOneRound) break;
      if (best && best->victims.empty()) break;
    }
    agents_tried += tried;
    return best;
  }
};

bool Preemptor::has_work() const {
  if (!context_.settings().preemption || queue_.empty()) return false;
  std::int64_t lowest = INT64_MAX;
  for (const auto& [uid, tracked] : pods_) {
    if (tracked.has_task()) lowest = std::min(lowest, tracked.pod()->priority);
  }
  return std::any_of(queue_.begin(), queue_.end(), [&](const auto& entry) {
    const QueuedPod& queued = entry.second;
    return may_preempt(queued) &&
           (queued.pod().priority > lowest || !queued.nominated_node().empty());
  });
}

bool Preemptor::may_preempt(const QueuedPod& queued) const {
  return queued.is_unschedulable() && queued.demand() && !queued.pod().bound() &&
         queued.pod().may_preempt && (!queued.reservation() || queued.reservation()->prepared) &&
         queued.preemption.next_attempt <= context_.now();
}

void Preemptor::run(const Allocations& allocations, DisruptionsAllowed& disruptions) {
  Round round{disruptions};
  for (const auto& [id, allocation] : allocations) {
    if (!agents_.why_unavailable(*allocation.agent)) round.available.push_back(&allocation);
  }
  for (auto& [uid, queued] : queue_) {
    if (!queued.destination().empty()) round.nominated.emplace(queued.destination(), &queued);
  }
  for (QueuedPod* queued :
       queue_.sorted([this](const QueuedPod& each) { return may_preempt(each); })) {
    if (queued->preemption.last_pass == pass_) continue;
    if (round.is_exhausted()) return;
    queued->preemption.last_pass = pass_;
    make_room_for(*queued, round);
  }
  ++pass_;
}

void Preemptor::make_room_for(QueuedPod& queued, Round& round) {
  const TimePoint now = context_.now();
  QueuedPod::PreemptionAttempts& attempts = queued.preemption;
  const Agents agents = agents_for(queued, round);
  // Its victims may be ending on the nominated node, and the next poll will show the result.
  if (!agents.empty() && !agents[0]->settled &&
      agents[0]->agent->node_name() == queued.nominated_node()) {
    return;
  }
  const VictimSelector::Inputs inputs{context_.settings(), cache_,       candidates_,
                                      round.nominated,     queued.pod(), *queued.demand()};
  if (!round.has_room(inputs, agents)) {
    attempts.room_seen_since.reset();
  } else if (!attempts.room_seen_since) {
    attempts.room_seen_since = now;
    offers_.request_revive();
  }
  // If there is room, an offer should come. If none does, a quota or another framework withholds
  // it.
  if (attempts.room_seen_since && now < *attempts.room_seen_since + kTimeForRoomToBeOffered) return;

  const auto plan = round.cheapest_plan(inputs, agents, !attempts.room_seen_since);
  if (!plan) {
    attempts.next_attempt = now + kDelayAfterNoPlan;
    return nominate(queued, "", round);
  }
  // Mesos may give the freed resources to another framework each time, so evictions back off.
  if (!plan->victims.empty()) {
    if (now < attempts.next_eviction) {
      attempts.next_attempt = attempts.next_eviction;
      return;
    }
    attempts.next_eviction = now + attempts.evictions.next(context_.random());
  }
  attempts.room_seen_since.reset();
  for (TrackedPod* victim : plan->victims) {
    (void)round.disruptions.take(*victim);
    evict(context_, *victim, "Preempted",
          fmt::format("Preempted by pod {} on node {}", queued.uid(), plan->agent->node_name()),
          action::Evict::Preemption{context_.settings().scheduler_name +
                                        ": preempting to accommodate a higher priority pod",
                                    !cache_.budgets_of(*victim->pod()).empty()});
  }
  nominate(queued, plan->agent->node_name(), round);
}

// The nominated agent comes first. The others follow from a random starting point.
Preemptor::Agents Preemptor::agents_for(const QueuedPod& queued, const Round& round) {
  const Pod& pod = queued.pod();
  Agents agents;
  std::ranges::copy_if(round.available, std::back_inserter(agents), [&](const auto* each) {
    const Node& node = *each->agent->node();
    return pod.matches_node_affinity(node) && pod.first_untolerated_taint(node) == nullptr;
  });
  if (agents.empty()) return agents;
  const auto start = static_cast<std::ptrdiff_t>(context_.random().below(agents.size()));
  std::rotate(agents.begin(), agents.begin() + start, agents.end());
  std::stable_partition(agents.begin(), agents.end(), [&](const AgentAllocation* each) {
    return each->agent->node_name() == queued.nominated_node();
  });
  return agents;
}

void Preemptor::nominate(QueuedPod& queued, const std::string& node_name, Round& round) {
  if (queued.nominated_node() == node_name) return;
  std::erase_if(round.nominated, [&](const auto& entry) { return entry.second == &queued; });
  if (!node_name.empty()) round.nominated.emplace(node_name, &queued);
  queue_.nominate(queued, node_name);
}

}  // namespace minion::scheduler
