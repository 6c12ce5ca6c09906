#include "scheduler/core/preemption.h"

#include <algorithm>
#include <set>

#include "scheduler/core/candidates.h"
#include "scheduler/core/queue.h"
#include "scheduler/core/sites.h"

namespace minion::scheduler {
namespace {

// A trial copies the list of all pods, so a large cluster is only sampled.
constexpr int kMostTrialsForOnePod = 100;
constexpr int kMostTrialsInOneRound = 500;
constexpr Duration kRestAfterNoPlan = 5s;

bool may_preempt(const State& state, const Pod& pod, const Waiting& waiting) {
  return waiting.stuck && waiting.demand && !waiting.reservation && !pod.bound() &&
         pod.may_preempt && waiting.preempt_at <= state.now;
}

// Of two pods with one priority, the one that has run longer counts for more.
bool matters_less(const PodRecord* one, const PodRecord* other) {
  const auto started = [](const Pod& pod) {
    return pod.status.start_time.value_or(WallTime::max());
  };
  return std::pair(one->pod->priority, started(*other->pod)) <
         std::pair(other->pod->priority, started(*one->pod));
}

struct PreemptionPlan {
  Site* site = nullptr;
  std::vector<PodRecord*> victims;  // Those that matter most come first.

  auto cost() const {
    return std::pair(victims.empty() ? INT64_MIN : victims.front()->pod->priority, victims.size());
  }
};

using Nominees = std::multimap<std::string, kube::Uid>;  // By node.

// One agent as it would be without some of its pods.
class Trial {
 public:
  Trial(const State& state, const Pod& pod, const Snapshot& snapshot, const Occupancy& occupancy,
        const Nominees& nominees)
      : state_(state), pod_(pod), snapshot_(snapshot), occupancy_(occupancy), nominees_(nominees) {}

  std::optional<PreemptionPlan> plan(Allowance allowance) {
    std::vector<PodRecord*> tenants = occupancy_.tenants;
    std::sort(tenants.begin(), tenants.end(), matters_less);
    std::vector<PodRecord*> evictable;
    Shares shares(state_.settings, *occupancy_.site);
    for (PodRecord* each : tenants) {
      if (!each->leaving()) {
        if (each->pod->priority >= pod_.priority || !each->pod->bound()) continue;
        if (!allowance.take(*each)) continue;
        evictable.push_back(each);
      }
      gone_[each->pod.get()] = shares.take(*each->pod);
    }
    if (gone_.empty()) return std::nullopt;
    remove_from_cluster();
    if (!fits()) return std::nullopt;

    PreemptionPlan result{occupancy_.site};
    for (auto each = evictable.rbegin(); each != evictable.rend(); ++each) {
      if (!spare(*(*each)->pod)) result.victims.push_back(*each);
    }
    return result;
  }

  // With every pod where it is.
  bool fits_now() const { return fits_in(snapshot_.cluster()); }

 private:
  template <class Visit>
  void for_each_rival(Visit visit) const {
    const auto [first, last] = nominees_.equal_range(occupancy_.site->node_name);
    for (auto each = first; each != last; ++each) {
      const Pod& rival = *state_.pods.at(each->second).pod;
      if (&rival == &pod_ || rival.priority < pod_.priority) continue;
      visit(rival, state_.queue.at(each->second));
    }
  }

  void remove_from_cluster() {
    cluster_ = snapshot_.cluster();
    const auto is_gone = [&](const Resident& resident) { return gone_.contains(resident.pod); };
    std::erase_if(cluster_.residents, is_gone);
    std::erase_if(cluster_.residents_with_terms, is_gone);
    for_each_rival([&](const Pod& rival, const Waiting& waiting) {
      if (!waiting.reservation) cluster_.add({&rival, occupancy_.site->node.get()});
    });
  }

  // Lets the pod stay, if there is room even so.
  bool spare(const Pod& tenant) {
    auto share = gone_.extract(&tenant);
    cluster_.add({&tenant, occupancy_.site->node.get()});
    if (fits()) return true;
    cluster_.residents.pop_back();
    if (!tenant.pod_terms.empty()) cluster_.residents_with_terms.pop_back();
    gone_.insert(std::move(share));
    return false;
  }

  bool fits() const { return fits_in(cluster_); }

  bool fits_in(const Cluster& cluster) const {
    mesos::Resources free = occupancy_.free();
    for (const auto& [tenant, share] : gone_) free.add(share);
    Prospect prospect = snapshot_.offered(*occupancy_.site, std::move(free));
    if (prospect.refusal) return false;
    prospect.candidate.pods -= std::ssize(gone_);
    for_each_rival([&](const Pod& /*rival*/, const Waiting& waiting) {
      if (waiting.demand) set_aside(*waiting.demand, prospect.candidate);
    });
    const Demand& demand = *state_.queue.at(pod_.meta.uid).demand;
    return !Placer({pod_, demand, cluster, state_.settings}, state_.plugins)
                .filter(prospect.candidate);
  }

  const State& state_;
  const Pod& pod_;
  const Snapshot& snapshot_;
  const Occupancy& occupancy_;
  const Nominees& nominees_;
  Cluster cluster_;
  std::map<const Pod*, mesos::Resources> gone_;
};

class PreemptionRound {
 public:
  PreemptionRound(State& state, const Occupancies& occupancies, Allowance& allowance)
      : state_(state), allowance_(allowance), snapshot_(state) {
    for (const auto& [id, occupancy] : occupancies) {
      if (!why_unavailable(*occupancy.site)) agents_.push_back(&occupancy);
    }
    for (const auto& [uid, waiting] : state.queue) {
      if (!waiting.destination().empty()) nominees_.emplace(waiting.destination(), uid);
    }
  }

  bool exhausted() const { return trials_ >= kMostTrialsInOneRound; }

  void make_room_for(const PodRecord& record, Waiting& waiting) {
    const Pod& pod = *record.pod;
    const std::vector<const Occupancy*> agents = agents_for(pod, waiting);
    const auto needs_nothing = [&](const Occupancy* each) {
      if (!each->settled) return each->site->node_name == waiting.nominated;
      return Trial(state_, pod, snapshot_, *each, nominees_).fits_now();
    };
    // Then an offer is on its way, or else Mesos withholds it and no eviction would change that.
    if (std::any_of(agents.begin(), agents.end(), needs_nothing)) return;

    const std::optional<PreemptionPlan> plan = cheapest_plan(pod, agents);
    if (!plan) {
      waiting.preempt_at = state_.now + kRestAfterNoPlan;
      return move_nomination(record, waiting, "");
    }
    // Mesos may give what is freed to another framework. The pod must not feed it for ever.
    if (!plan->victims.empty()) {
      if (state_.now < waiting.evict_at) return;
      waiting.evict_at = state_.now + waiting.evictions.next(state_.random);
    }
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

  std::optional<PreemptionPlan> cheapest_plan(const Pod& pod,
                                              const std::vector<const Occupancy*>& agents) {
    const auto is_lower = [&](const PodRecord* each) { return each->pod->priority < pod.priority; };
    std::optional<PreemptionPlan> best;
    int trials = 0;
    for (const Occupancy* each : agents) {
      if (!each->settled || std::none_of(each->tenants.begin(), each->tenants.end(), is_lower)) {
        continue;
      }
      auto plan = Trial(state_, pod, snapshot_, *each, nominees_).plan(allowance_);
      if (plan && (!best || plan->cost() < best->cost())) best = std::move(plan);
      if (++trials == kMostTrialsForOnePod || (best && best->victims.empty())) break;
    }
    trials_ += std::max(trials, 1);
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
  const Snapshot snapshot_;
  std::vector<const Occupancy*> agents_;
  Nominees nominees_;
  int trials_ = 0;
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
    if (round.exhausted()) break;
    round.make_room_for(state.pods.at(pod->meta.uid), state.queue.at(pod->meta.uid));
  }
}

}  // namespace minion::scheduler
