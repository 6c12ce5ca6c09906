#include "scheduler/core/rebalancer.h"

#include <algorithm>
#include <set>

#include "scheduler/core/candidates.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// Judging a pod takes a pass over all agents. The next round goes on where this one stops.
constexpr std::size_t kMostPodsJudged = 200;

Bytes memory_limit_of(const State& state, const Pod& pod) {
  return contract::pod_resources(pod.spec, state.settings.default_limits).limits.memory;
}

// A controller that is short of a pod, or is losing one, is to lose no other.
std::set<kube::Uid> busy_controllers(const State& state) {
  std::set<kube::Uid> busy;
  for (const auto& [uid, record] : state.pods) {
    const Pod& pod = *record.pod;
    if (!pod.finished() && (record.leaving() || !pod.status.ready())) busy.insert(pod.controller);
  }
  return busy;
}

class Rebalancing {
 public:
  Rebalancing(State& state, const Occupancies& occupancies)
      : state_(state), busy_(busy_controllers(state)) {
    std::copy_if(state.plugins.begin(), state.plugins.end(), std::back_inserter(lasting_),
                 [](const Plugin& plugin) { return plugin.lasting; });
    for (const auto& [id, occupancy] : occupancies) {
      Place place{&occupancy, as_offered(state, *occupancy.site, occupancy.free()),
                  occupancy.site->agent.resources.total().memory};
      if (place.prospect.refusal || !occupancy.settled) continue;
      Bytes limits;
      for (const PodRecord* each : occupancy.tenants) limits += memory_limit_of(state, *each->pod);
      place.headroom -= limits;
      places_.emplace(occupancy.site->node_name, std::move(place));
    }
    for (const auto& [uid, waiting] : state.queue) {
      Place* place = find_in(places_, waiting.destination());
      if (place != nullptr && waiting.demand) set_aside(*waiting.demand, place->prospect.candidate);
    }
  }

  bool is_worth_judging(const PodRecord& record) const {
    const Pod& pod = *record.pod;
    const Place* home = find_in(places_, pod.spec.node_name);
    const bool replaceable = !pod.controller.empty() && !pod.is_daemon() &&
                             !pod.meta.annotations.contains(kPresetNodeAnnotation) &&
                             pod.spec.restart_policy == kube::RestartPolicy::kAlways &&
                             pod.spec.scheduler_name == state_.settings.scheduler_name;
    const bool has_rules = !pod.node_selector.requirements.empty() || pod.required_nodes ||
                           !pod.pod_terms.empty() || !pod.spread.empty();
    return home != nullptr && !record.task.empty() && !pod.finished() && replaceable &&
           !busy_.contains(pod.controller) && (has_rules || home->headroom < Bytes());
  }

  // Why the pod should move, if the scheduler would put its successor somewhere better.
  std::optional<std::string> judge(const Pod& pod) const {
    Pod successor = pod;
    successor.spec.node_name.clear();
    const auto demand = demand_of(successor, state_.settings);
    if (!demand) return std::nullopt;
    const Request request{successor, *demand, state_.cluster, state_.settings};

    const Place& home = places_.at(pod.spec.node_name);
    Candidate vacated = home.prospect.candidate;
    const mesos::Resources share = Shares(state_.settings, *home.occupancy->site).take(pod);
    vacated.free.add(share);
    vacated.cpu_room += share.total().cpu;
    vacated.cpu_limit_room += demand->size.limits.cpu;
    --vacated.pods;
    Refusal why = Placer(request, lasting_).filter(vacated);
    if (!why && home.headroom < Bytes()) {
      why = "the memory limits of the node's pods exceed the agent's memory";
    }
    if (!why) return std::nullopt;

    const Placer placer(request, state_.plugins);
    std::vector<const Candidate*> fitting;
    for (const auto& [name, place] : places_) {
      const Candidate* candidate = &place == &home ? &vacated : &place.prospect.candidate;
      if (!placer.filter(*candidate)) fitting.push_back(candidate);
    }
    if (fitting.empty()) return std::nullopt;
    const Place& next = places_.at(fitting[placer.choose(fitting)]->node->meta.name);
    if (&next == &home || next.headroom < memory_limit_of(state_, pod)) return std::nullopt;
    return why;
  }

 private:
  struct Place {
    const Occupancy* occupancy = nullptr;
    Prospect prospect;
    Bytes headroom;  // The agent's memory, less its pods' limits.
  };

  const State& state_;
  const std::set<kube::Uid> busy_;
  std::vector<Plugin> lasting_;
  std::map<std::string, Place> places_;  // By node.
};

// In the order of their UIDs, going round from the one that was judged last.
std::vector<PodRecord*> next_in_turn(State& state, const Rebalancing& round) {
  std::vector<PodRecord*> all;
  for (auto& [uid, record] : state.pods) {
    if (round.is_worth_judging(record)) all.push_back(&record);
  }
  const auto turn = [&](const PodRecord* record) {
    const kube::Uid& uid = record->pod->meta.uid;
    return std::pair<bool, std::string_view>(uid <= state.last_judged, uid.str());
  };
  std::vector<PodRecord*> next(std::min(all.size(), kMostPodsJudged));
  std::partial_sort_copy(all.begin(), all.end(), next.begin(), next.end(),
                         [&](auto* one, auto* other) { return turn(one) < turn(other); });
  return next;
}

}  // namespace

bool is_time_to_rebalance(const State& state) {
  return state.settings.rebalance_interval > 0s &&
         state.rebalanced_at + state.settings.rebalance_interval <= state.now;
}

void rebalance(State& state, const Occupancies& occupancies, Allowance& allowance) {
  state.rebalanced_at = state.now;
  const Rebalancing round(state, occupancies);
  for (PodRecord* record : next_in_turn(state, round)) {
    state.last_judged = record->pod->meta.uid;
    const auto why = round.judge(*record->pod);
    if (why && allowance.take(*record)) {
      return evict(state, *record, "Rebalanced", "evicted, to run elsewhere: " + *why);
    }
  }
}

}  // namespace minion::scheduler
