#include "scheduler/core/eviction/rebalance.h"

#include <algorithm>
#include <set>

#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// Checking a pod takes a pass over all agents. The next round continues where this one stops.
constexpr std::size_t kMostPodsChecked = 200;

// A pod's memory limit. A pod that has none counts with what it holds, which follows its use.
Bytes memory_limit_of(const TrackedPod& tracked, const AgentAllocation& allocation,
                      const Settings& settings) {
  const auto limit = contract::pod_resources(tracked.pod()->spec, settings.defaults).limits.memory;
  return std::max(limit.value_or(Bytes()), allocation.held_by(tracked).memory);
}

// The controllers that have a pod which is not ready or is leaving. They must lose no other.
std::set<kube::Uid> disrupted_controllers(const PodTable& pods) {
  std::set<kube::Uid> found;
  for (const auto& [uid, tracked] : pods) {
    const Pod& pod = *tracked.pod();
    if (!pod.finished() && (tracked.is_leaving() || !pod.status.ready()))
      found.insert(pod.controller);
  }
  return found;
}

bool would_be_replaced_elsewhere(const Pod& pod, const Settings& settings) {
  return !pod.controller.empty() && !pod.is_daemon() &&
         !pod.meta.annotations.contains(kPresetNodeAnnotation) &&
         pod.spec.restart_policy == kube::RestartPolicy::kAlways &&
         pod.spec.scheduler_name == settings.scheduler_name;
}

bool has_placement_rules(const Pod& pod) {
  return !pod.node_selector.requirements.empty() || pod.required_nodes || !pod.pod_terms.empty() ||
         !pod.spread.empty();
}

}  // namespace

bool Rebalancer::has_work() const {
  const Duration interval = context_.settings().rebalance_interval;
  return interval > 0s && last_run_ + interval <= context_.now();
}

void Rebalancer::run(const Allocations& allocations, DisruptionsAllowed& disruptions) {
  last_run_ = context_.now();
  const Rooms rooms = read_rooms(allocations);
  for (TrackedPod* tracked : pods_to_check(rooms)) {
    last_checked_ = tracked->uid();
    const auto why = why_move(*tracked, rooms);
    if (why && disruptions.take(*tracked)) {
      return evict(context_, *tracked, "Rebalanced", "evicted, to run elsewhere: " + *why);
    }
  }
}

Rebalancer::Rooms Rebalancer::read_rooms(const Allocations& allocations) const {
  Rooms rooms;
  for (const auto& [id, allocation] : allocations) {
    const TrackedAgent& agent = *allocation.agent;
    CandidateAgent offered = candidates_.as_offered(agent, allocation.free());
    if (offered.refusal || !allocation.settled) continue;
    Bytes limits;
    for (const TrackedPod* each : allocation.pods) {
      limits += memory_limit_of(*each, allocation, context_.settings());
    }
    rooms.emplace(agent.node_name(), NodeRoom{&allocation, std::move(offered.candidate),
                                              agent.info().resources.total().memory - limits});
  }
  for (const auto& [uid, queued] : queue_) {
    NodeRoom* room = find_in(rooms, queued.destination());
    if (room != nullptr && queued.demand()) set_aside(*queued.demand(), room->candidate);
  }
  return rooms;
}

// In the order of their UIDs, beginning after the pod that was checked last and wrapping round.
std::vector<TrackedPod*> Rebalancer::pods_to_check(const Rooms& rooms) {
  const std::set<kube::Uid> disrupted = disrupted_controllers(pods_);
  std::vector<TrackedPod*> all;
  for (auto& [uid, tracked] : pods_) {
    const Pod& pod = *tracked.pod();
    const NodeRoom* home = find_in(rooms, pod.spec.node_name);
    if (home != nullptr && tracked.has_task() && !pod.finished() &&
        would_be_replaced_elsewhere(pod, context_.settings()) &&
        !disrupted.contains(pod.controller) &&
        (has_placement_rules(pod) || home->headroom < Bytes())) {
      all.push_back(&tracked);
    }
  }
  const auto turn = [this](const TrackedPod* tracked) {
    return std::pair<bool, std::string_view>(tracked->uid() <= last_checked_, tracked->uid().str());
  };
  std::vector<TrackedPod*> next(std::min(all.size(), kMostPodsChecked));
  std::partial_sort_copy(all.begin(), all.end(), next.begin(), next.end(),
                         [&](auto* one, auto* other) { return turn(one) < turn(other); });
  return next;
}

// Returns a reason only if the scheduler would put the pod's replacement on a better node.
std::optional<std::string> Rebalancer::why_move(const TrackedPod& tracked,
                                                const Rooms& rooms) const {
  const Pod& pod = *tracked.pod();
  const Settings& settings = context_.settings();
  Pod replacement = pod;
  replacement.spec.node_name.clear();
  const auto demand = demand_of(replacement, settings);
  if (!demand) return std::nullopt;

  const NodeRoom& home = rooms.at(pod.spec.node_name);
  Candidate vacated = home.candidate;
  const mesos::Resources share = PodShares(settings, *home.allocation).take(tracked);
  vacated.free.add(share);
  vacated.cpu_room += share.total().cpu;
  return_extended(vacated.extended, pod.extended);
  --vacated.pods;
  Refusal why = candidates_.lasting_placer_for(replacement, *demand).filter(vacated);
  if (!why && home.headroom < Bytes()) {
    why = "the memory limits of the node's pods exceed the agent's memory";
  }
  if (!why) return std::nullopt;

  const Placer placer = candidates_.placer_for(replacement, *demand);
  std::vector<const Candidate*> fitting;
  for (const auto& [name, room] : rooms) {
    const Candidate* candidate = &room == &home ? &vacated : &room.candidate;
    if (!placer.filter(*candidate)) fitting.push_back(candidate);
  }
  if (fitting.empty()) return std::nullopt;
  const NodeRoom& next = rooms.at(fitting[placer.choose(fitting)]->node->meta.name);
  if (&next == &home || next.headroom < memory_limit_of(tracked, *home.allocation, settings))
    return std::nullopt;
  return why;
}

}  // namespace minion::scheduler
