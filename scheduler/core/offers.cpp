#include "scheduler/core/offers.h"

#include <algorithm>

#include "scheduler/core/candidates.h"
#include "scheduler/core/queue.h"
#include "scheduler/core/sites.h"
#include "scheduler/core/tasks.h"

namespace minion::scheduler {
namespace {

constexpr Duration kLeastBetweenRevives = 250ms;
// While pods wait. The master's 202 does not promise that it acted on the last one.
constexpr Duration kMostBetweenRevives = 2min;
// A filter hides only what was declined: an agent that frees more is offered again at once.
constexpr Duration kLongRefusal = 5min;
constexpr Duration kShortRefusal = 1s;

// The offers of one agent to one role, which are all that one ACCEPT may merge.
struct Bundle {
  std::vector<mesos::OfferId> offers;
  mesos::Resources resources;
};
using Bundles = std::map<std::pair<mesos::AgentId, std::string>, Bundle>;

struct Opening {
  Bundles::iterator bundle;
  Prospect prospect;
  std::vector<mesos::call::TaskInfo> tasks;
};

// A pod takes offers only after the REVIVE that it asked for. Those that come earlier are from a
// few agents, and would make its preferences count for nothing.
bool takes_offers(const State& state, const Waiting& waiting) {
  return waiting.suitable_agents != 0 && waiting.open_from && *waiting.open_from <= state.revives;
}

// Bound pods have nowhere else to go, so they come first. Then by priority, and then by age.
std::vector<PodPointer> pods_in_order(const State& state) {
  std::vector<PodPointer> pods;
  for (const auto& [uid, waiting] : state.queue) {
    if (takes_offers(state, waiting)) pods.push_back(state.pods.at(uid).pod);
  }
  const auto rank = [](const PodPointer& pod) {
    return std::tuple(!pod->bound(), -pod->priority, pod->meta.created,
                      std::string_view(pod->meta.name));
  };
  std::stable_sort(pods.begin(), pods.end(),
                   [&](const PodPointer& a, const PodPointer& b) { return rank(a) < rank(b); });
  return pods;
}

// Within one agent, the offer in which the pod's best role has the most.
bool suits_roles_better(const Candidate& one, const Candidate& other, const mesos::Roles& roles) {
  for (const std::string& role : roles) {
    const Millicpu in_one = one.free.available_to({role}).cpu;
    const Millicpu in_other = other.free.available_to({role}).cpu;
    if (in_one != in_other) return in_one > in_other;
  }
  return false;
}

void launch(State& state, const Pod& pod, Claim claim, Opening& opening) {
  Site& site = *opening.prospect.site;
  if (!site.executor) {
    const ExecutorTemplate& current = state.settings.executor;
    note_new_executor(state, site, {current.id, current.info, opening.prospect.for_executor});
  }
  const mesos::TaskId id = contract::new_task_id(pod.meta.uid, state.random);
  contract::Placement placement{.pod_uid = pod.meta.uid,
                                .pod_namespace = pod.meta.ns,
                                .pod_name = pod.meta.name,
                                .node_name = site.node_name,
                                .node_ip = site.agent.ip,
                                .offer = opening.bundle->second.offers.front(),
                                .ports = std::move(claim.ports),
                                .default_limits = state.settings.default_limits};
  opening.tasks.push_back({.id = id,
                           .name = fmt::format("{}.{}.pod", pod.meta.name, pod.meta.ns),
                           .resources = std::move(claim.resources),
                           .limits = claim.limits,
                           .data = contract::encode_placement(placement)});
  note_launch(state, id, site, opening.bundle->second.offers, std::move(placement));
}

void place(State& state, const Pod& pod, Snapshot& snapshot, std::vector<Opening>& openings) {
  const Demand& demand = *state.queue.at(pod.meta.uid).demand;
  const Placer placer({pod, demand, snapshot.cluster(), state.settings});
  std::vector<Opening*> fitting;
  for (Opening& opening : openings) {
    const Prospect& prospect = opening.prospect;
    if (prospect.refusal || (pod.bound() && prospect.site->node_name != pod.spec.node_name) ||
        placer.filter(prospect.candidate)) {
      continue;
    }
    if (fitting.empty() || fitting.back()->prospect.site != prospect.site) {
      fitting.push_back(&opening);
    } else if (suits_roles_better(prospect.candidate, fitting.back()->prospect.candidate,
                                  demand.roles)) {
      fitting.back() = &opening;
    }
  }
  if (fitting.empty()) return;

  std::vector<const Candidate*> candidates;
  for (const Opening* opening : fitting) candidates.push_back(&opening->prospect.candidate);
  Opening& chosen = *fitting[placer.choose(candidates)];
  Site& site = *chosen.prospect.site;
  launch(state, pod, placer.reserve(chosen.prospect.candidate), chosen);
  snapshot.add_resident(pod, *site.node);
  // The agent's offers to other roles share its count of pods, and no longer pay for an executor.
  for (Opening& other : openings) {
    if (other.prospect.site != &site || &other == &chosen) continue;
    other.prospect = snapshot.offered(
        site, other.tasks.empty() ? other.bundle->second.resources : other.prospect.candidate.free);
  }
}

// Removes the bundles that it uses.
void launch_what_fits(State& state, Bundles& bundles) {
  const std::vector<PodPointer> pods = pods_in_order(state);
  if (pods.empty()) return;
  Snapshot snapshot(state);
  std::vector<Opening> openings;
  for (auto bundle = bundles.begin(); bundle != bundles.end(); ++bundle) {
    Site* site = find_in(state.sites, bundle->first.first);
    if (site == nullptr) continue;
    openings.push_back({bundle, snapshot.offered(*site, bundle->second.resources)});
  }
  for (const PodPointer& pod : pods) {
    place(state, *pod, snapshot, openings);
    if (!state.pods.at(pod->meta.uid).task.empty()) state.queue.erase(pod->meta.uid);
  }

  // The ACCEPT that pays for a new executor must reach the master before those that share it.
  std::stable_partition(openings.begin(), openings.end(), [](const Opening& opening) {
    return !opening.prospect.for_executor.lots().empty();
  });
  for (Opening& opening : openings) {
    if (opening.tasks.empty()) continue;
    Site& site = *opening.prospect.site;
    site.last_offered = opening.prospect.candidate.free;
    // The master applies an ACCEPT's filter late, perhaps after a REVIVE that was sent later, which
    // would then be lost. So the rest gets no filter here, and is declined when it comes back.
    state.call(mesos::call::Accept{.agent = site.agent.id,
                                   .offers = opening.bundle->second.offers,
                                   .executor = *site.executor,
                                   .tasks = std::move(opening.tasks),
                                   .refuse_for = 0s});
    bundles.erase(opening.bundle);
    rethink_queue(state);
  }
}

}  // namespace

void answer_offers(State& state) {
  Bundles bundles;
  for (const mesos::Offer& offer : std::exchange(state.offers, {})) {
    note_offer(state, offer);
    Bundle& bundle = bundles[{offer.agent, offer.role}];
    bundle.offers.push_back(offer.id);
    bundle.resources.add(offer.resources);
  }
  for (const auto& [key, bundle] : bundles) {
    if (Site* site = find_in(state.sites, key.first)) site->last_offered = bundle.resources;
  }
  if (!bundles.empty()) launch_what_fits(state, bundles);
  if (bundles.empty()) return;

  // What refuses an offer now may be undone before the queue is next tested, and leave no trace.
  const bool unsettled = !state.queue.empty() && state.rethink_at != TimePoint::max();
  mesos::call::Decline decline{.refuse_for = unsettled ? kShortRefusal : kLongRefusal};
  for (const auto& [key, bundle] : bundles) {
    decline.offers.insert(decline.offers.end(), bundle.offers.begin(), bundle.offers.end());
  }
  state.call(std::move(decline));
}

TimePoint regulate_offers(State& state) {
  const bool wanted = std::any_of(state.queue.begin(), state.queue.end(), [](const auto& entry) {
    return entry.second.suitable_agents != 0;
  });
  if (!wanted) {
    state.revive_wanted = false;
    if (!std::exchange(state.suppressed, true)) state.call(mesos::call::Suppress{});
    return TimePoint::max();
  }
  const bool urgent = state.suppressed || state.revive_wanted;
  const TimePoint due = state.revived_at + (urgent ? kLeastBetweenRevives : kMostBetweenRevives);
  if (state.now < due) return due;
  state.call(mesos::call::Revive{});
  ++state.revives;
  state.suppressed = false;
  state.revive_wanted = false;
  state.revived_at = state.now;
  return state.now + kMostBetweenRevives;
}

}  // namespace minion::scheduler
