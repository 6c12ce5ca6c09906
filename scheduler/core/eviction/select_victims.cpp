#include "scheduler/core/eviction/select_victims.h"

#include <algorithm>

namespace minion::scheduler {
namespace {

// Of two pods with one priority, the one that has run longer is the more important.
bool is_less_important(const TrackedPod* one, const TrackedPod* other) {
  const auto start = [](const Pod& pod) { return pod.status.start_time.value_or(WallTime::max()); };
  return std::pair(one->pod()->priority, start(*other->pod())) <
         std::pair(other->pod()->priority, start(*one->pod()));
}

// An offer is made to one role, and holds nothing that is reserved for another.
mesos::Resources as_offered_to(const std::string& role, const mesos::Resources& resources) {
  mesos::Resources offer;
  for (const mesos::ResourceGroup& group : resources.groups()) {
    if (group.reserved_for.empty() || group.serves(role)) offer.add(group);
  }
  return offer;
}

}  // namespace

bool VictimSelector::fits(const Placer& placer) const {
  mesos::Resources free = free_;
  Millicpu freed;
  for (const auto& [pod, share] : removed_) {
    free.add(share);
    freed += share.total().cpu;
  }
  return std::ranges::any_of(inputs_.settings.framework_roles, [&](const std::string& role) {
    CandidateAgent offered =
        inputs_.candidates.as_offered(*allocation_.agent, as_offered_to(role, free));
    if (offered.refusal) return false;
    Candidate& candidate = offered.candidate;
    candidate.pods -= std::ssize(removed_);
    candidate.cpu_room += freed;
    for (const auto& [pod, share] : removed_) {
      if (!pod->finished()) return_extended(candidate.extended, pod->extended);
    }
    for (const QueuedPod* ahead : nominated_ahead()) {
      if (ahead->demand()) set_aside(*ahead->demand(), candidate);
    }
    return !placer.filter(candidate);
  });
}

// As kube-scheduler does, this removes every pod that could be evicted, and then reprieves as many
// as it can. It begins with the pods that the budgets could not spare if all were evicted. Within
// each of the two groups it begins with the most important.
std::optional<std::vector<TrackedPod*>> VictimSelector::select(
    const DisruptionsAllowed& disruptions) {
  std::vector<TrackedPod*> pods = allocation_.pods;
  std::sort(pods.begin(), pods.end(), is_less_important);
  std::vector<TrackedPod*> within_budget;
  std::vector<TrackedPod*> over_budget;
  DisruptionsAllowed if_all_went = disruptions;
  PodShares shares(inputs_.settings, allocation_);
  for (TrackedPod* each : pods) {
    const Pod& pod = *each->pod();
    if (!each->is_leaving()) {
      if (pod.priority >= inputs_.preemptor.priority || !pod.bound()) continue;
      if (!DisruptionsAllowed(disruptions).take(*each)) continue;
      (if_all_went.take(*each) ? within_budget : over_budget).push_back(each);
    }
    removed_[&pod] = shares.take(*each);
    dry_run_.remove(*each);
  }
  if (removed_.empty()) return std::nullopt;
  for (QueuedPod* ahead : nominated_ahead())
    dry_run_.add(ahead->tracked(), allocation_.agent->node());
  if (!test_fit()) return std::nullopt;

  std::vector<TrackedPod*> victims;
  DisruptionsAllowed left = disruptions;
  for (const std::vector<TrackedPod*>* group : {&over_budget, &within_budget}) {
    for (auto each = group->rbegin(); each != group->rend(); ++each) {
      if (reprieve(**each)) continue;
      if (!left.take(**each)) return std::nullopt;
      victims.push_back(*each);
    }
  }
  std::sort(victims.rbegin(), victims.rend(), is_less_important);
  return victims;
}

// The other pods for which room is kept on this agent, unless they are served after the preemptor.
std::vector<QueuedPod*> VictimSelector::nominated_ahead() const {
  std::vector<QueuedPod*> found;
  const auto [first, last] = inputs_.nominated.equal_range(allocation_.agent->node_name());
  for (auto each = first; each != last; ++each) {
    const Pod& other = each->second->pod();
    if (&other == &inputs_.preemptor) continue;
    if (other.has_run() || other.priority >= inputs_.preemptor.priority)
      found.push_back(each->second);
  }
  return found;
}

// Puts the pod back if the preemptor still fits then.
bool VictimSelector::reprieve(TrackedPod& tracked) {
  auto share = removed_.extract(tracked.pod().get());
  dry_run_.restore(tracked);
  if (test_fit()) return true;
  dry_run_.remove(tracked);
  removed_.insert(std::move(share));
  return false;
}

// The rules are prepared again, because the cluster that they see has changed.
bool VictimSelector::test_fit() {
  constexpr std::size_t kWorkOfOneTest = 100;
  const Placer placer = inputs_.candidates.placer_for(inputs_.preemptor, inputs_.demand);
  work_ += kWorkOfOneTest + (placer.is_impersonal() ? 0 : inputs_.cache.cluster().pods.size());
  return fits(placer);
}

}  // namespace minion::scheduler
