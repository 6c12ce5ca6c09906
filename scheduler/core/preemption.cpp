#include "scheduler/core/preemption.h"

#include <algorithm>

#include "scheduler/core/queue.h"
#include "scheduler/core/sites.h"
#include "scheduler/core/trial.h"

namespace minion::scheduler {
namespace {

// A trial tests the pod once for each tenant, so a large cluster is only sampled.
// These keep a round to a fraction of a second.
constexpr int kMostTrialsForOnePod = 100;
constexpr int kMostTrialsInOneRound = 500;
constexpr std::size_t kMostWorkInOneRound = 10'000'000;

constexpr Duration kRestAfterNoPlan = 5s;
constexpr Duration kPatienceForUnofferedRoom = 30s;

bool may_preempt(const State& state, const Pod& pod, const Waiting& waiting) {
  return waiting.stuck && waiting.demand && !pod.bound() && pod.may_preempt &&
         (!waiting.reservation || waiting.reservation->prepared) && waiting.preempt_at <= state.now;
}

struct PreemptionPlan {
  Site* site = nullptr;
  std::vector<PodRecord*> victims;  // Those that matter most come first.

  auto cost() const {
    return std::pair(victims.empty() ? INT64_MIN : victims.front()->pod->priority, victims.size());
  }
};

class PreemptionRound {
 public:
  PreemptionRound(State& state, const Occupancies& occupancies, Allowance& allowance)
      : state_(state), allowance_(allowance) {
    for (const auto& [id, occupancy] : occupancies) {
      if (!why_unavailable(state, *occupancy.site)) agents_.push_back(&occupancy);
    }
    for (const auto& [uid, waiting] : state.queue) {
      if (!waiting.destination().empty()) nominees_.emplace(waiting.destination(), uid);
    }
  }

  bool exhausted() const {
    return trials_ >= kMostTrialsInOneRound || work_ >= kMostWorkInOneRound;
  }

  void make_room_for(const PodRecord& record, Waiting& waiting) {
    const Pod& pod = *record.pod;
    const std::vector<const Occupancy*> agents = agents_for(pod, waiting);
    if (!agents.empty() && !agents[0]->settled && agents[0]->site->node_name == waiting.nominated)
      return;
    const Trial::Context context{state_, nominees_, pod, *waiting.demand};
    if (!has_room(context, agents)) {
      waiting.room_seen_since.reset();
    } else if (!waiting.room_seen_since) {
      waiting.room_seen_since = state_.now;
      state_.revive_wanted = true;
    }
    // An offer should be on its way. If none comes, a quota or another framework withholds it.
    if (waiting.room_seen_since &&
        state_.now < *waiting.room_seen_since + kPatienceForUnofferedRoom)
      return;

    const auto plan = cheapest_plan(context, agents, !waiting.room_seen_since);
    if (!plan) {
      waiting.preempt_at = state_.now + kRestAfterNoPlan;
      return move_nomination(record, waiting, "");
    }
    // Mesos may give what is freed to another framework. The pod must not feed it for ever.
    if (!plan->victims.empty()) {
      if (state_.now < waiting.evict_at) {
        waiting.preempt_at = waiting.evict_at;
        return;
      }
      waiting.evict_at = state_.now + waiting.evictions.next(state_.random);
    }
    waiting.room_seen_since.reset();
    for (PodRecord* victim : plan->victims) {
      (void)allowance_.take(*victim);
      evict(state_, *victim, "Preempted",
            fmt::format("preempted by pod {} on node {}", pod.meta.uid, plan->site->node_name));
    }
    move_nomination(record, waiting, plan->site->node_name);
  }

 private:
  // The nominated one comes first, and the rest start at random.
  std::vector<const Occupancy*> agents_for(const Pod& pod, const Waiting& waiting) {
    std::vector<const Occupancy*> agents;
    std::copy_if(agents_.begin(), agents_.end(), std::back_inserter(agents), [&](const auto* each) {
      const Node& node = *each->site->node;
      return pod.matches_node_affinity(node) && pod.first_repelling_taint(node) == nullptr;
    });
    if (agents.empty()) return agents;
    const auto start = static_cast<std::ptrdiff_t>(state_.random.below(agents.size()));
    std::rotate(agents.begin(), agents.begin() + start, agents.end());
    std::stable_partition(agents.begin(), agents.end(), [&](const Occupancy* each) {
      return each->site->node_name == waiting.nominated;
    });
    return agents;
  }

  bool has_room(const Trial::Context& context, const std::vector<const Occupancy*>& agents) {
    const Placer placer = placer_for(state_, context.pod, context.demand);
    work_ += 100 * agents.size();
    return std::any_of(agents.begin(), agents.end(), [&](const Occupancy* each) {
      return each->settled && Trial(context, *each, each->free()).fits(placer);
    });
  }

  std::optional<PreemptionPlan> cheapest_plan(const Trial::Context& context,
                                              const std::vector<const Occupancy*>& agents,
                                              bool counts_on_free) {
    const auto is_lower = [&](const PodRecord* each) {
      return each->pod->priority < context.pod.priority;
    };
    std::optional<PreemptionPlan> best;
    int trials = 0;
    for (const Occupancy* each : agents) {
      if (!each->settled || std::none_of(each->tenants.begin(), each->tenants.end(), is_lower)) {
        continue;
      }
      Trial trial(context, *each, counts_on_free ? each->free() : mesos::Resources());
      if (auto victims = trial.find_victims(allowance_)) {
        PreemptionPlan plan{each->site, std::move(*victims)};
        if (!best || plan.cost() < best->cost()) best = std::move(plan);
      }
      work_ += trial.work();
      ++trials;
      if (trials == kMostTrialsForOnePod || work_ >= kMostWorkInOneRound) break;
      if (best && best->victims.empty()) break;
    }
    trials_ += trials;
    return best;
  }

  void move_nomination(const PodRecord& record, Waiting& waiting, const std::string& node) {
    if (waiting.nominated == node) return;
    const kube::Uid& uid = record.pod->meta.uid;
    std::erase_if(nominees_, [&](const auto& entry) { return entry.second == uid; });
    if (!node.empty()) nominees_.emplace(node, uid);
    nominate(state_, record, waiting, node);
  }

  State& state_;
  Allowance& allowance_;
  std::vector<const Occupancy*> agents_;
  Nominees nominees_;
  int trials_ = 0;
  std::size_t work_ = 0;
};

}  // namespace

bool has_pods_that_may_preempt(const State& state) {
  if (!state.settings.preemption || state.queue.empty()) return false;
  std::int64_t lowest = INT64_MAX;
  for (const auto& [uid, record] : state.pods) {
    if (!record.task.empty()) lowest = std::min(lowest, record.pod->priority);
  }
  return std::any_of(state.queue.begin(), state.queue.end(), [&](const auto& entry) {
    const Pod& pod = *state.pods.at(entry.first).pod;
    return may_preempt(state, pod, entry.second) &&
           (pod.priority > lowest || !entry.second.nominated.empty());
  });
}

void preempt(State& state, const Occupancies& occupancies, Allowance& allowance) {
  PreemptionRound round(state, occupancies, allowance);
  for (const PodPointer& pod : in_order_of_precedence(state, may_preempt)) {
    Waiting& waiting = state.queue.at(pod->meta.uid);
    if (waiting.preemption_pass == state.preemption_pass) continue;
    if (round.exhausted()) return;
    waiting.preemption_pass = state.preemption_pass;
    round.make_room_for(state.pods.at(pod->meta.uid), waiting);
  }
  ++state.preemption_pass;
}

}  // namespace minion::scheduler
