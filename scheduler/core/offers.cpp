#include "scheduler/core/offers.h"

#include <algorithm>

#include "scheduler/core/queue.h"
#include "scheduler/core/reservations.h"
#include "scheduler/core/sites.h"
#include "scheduler/core/starters.h"
#include "scheduler/core/tasks.h"
#include "scheduler/model/names.h"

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
  bool pays_for_executor = false;
};

// A pod takes offers only after the REVIVE that it asked for. Those that come earlier are from a
// few agents, and would make its preferences count for nothing.
bool takes_offers(const State& state, const Waiting& waiting) {
  return waiting.suitable_agents != 0 && waiting.open_from && *waiting.open_from <= state.revives;
}

bool has_stake_in_offers(const State& state, const Pod& /*pod*/, const Waiting& waiting) {
  return waiting.demand && (takes_offers(state, waiting) || !waiting.destination().empty());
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

// Shares one batch of offers out among the pods in the queue.
class Packing {
 public:
  Packing(State& state, Bundles& bundles) : state_(state), snapshot_(state) {
    for (auto bundle = bundles.begin(); bundle != bundles.end(); ++bundle) {
      Site* site = find_in(state.sites, bundle->first.first);
      if (site == nullptr) continue;
      openings_.push_back({bundle, snapshot_.offered(*site, bundle->second.resources)});
    }
  }

  void serve(const Pod& pod) {
    const Waiting& waiting = state_.queue.at(pod.meta.uid);
    if (takes_offers(state_, waiting) && place(pod, waiting))
      return leave_queue(state_, pod.meta.uid);
    const Site* site = site_of_node(state_, waiting.destination());
    if (site == nullptr || !site->node) return;
    keep_room(*waiting.demand, *site);
    // Or the successor of a victim that it shuns would take that one's place.
    if (!waiting.reservation) snapshot_.add_resident(pod, *site->node, {});
  }

  // A pod that has just lost its task is not in the queue until it has been read afresh.
  void keep_room_for_orphans() {
    for (const auto& [uid, record] : state_.pods) {
      if (record.orphan != PodRecord::Orphan::kReading || !record.task.empty() ||
          record.last_ending == contract::Ending::kPodEnded || !record.pod->has_run()) {
        continue;
      }
      const Site* site = site_of_node(state_, record.pod->spec.node_name);
      const auto demand = demand_of(*record.pod, state_.settings);
      if (site != nullptr && demand) keep_room(*demand, *site);
    }
  }

  void start_minions() {
    for (Opening& opening : openings_) {
      Site& site = *opening.prospect.site;
      if (!site.wants_minion || opening.prospect.refusal) continue;
      auto resources = take_for_starter(state_, site, opening.prospect.candidate.free);
      if (!resources) continue;
      launch({.id = contract::new_starter_id(state_.random),
              .name = "start minion",
              .resources = std::move(*resources)},
             {}, opening);
    }
  }

  std::vector<Opening>& openings() { return openings_; }

 private:
  void keep_room(const Demand& demand, const Site& site) {
    for (Opening& opening : openings_) {
      if (opening.prospect.site != &site) continue;
      set_aside(demand, opening.prospect.candidate);
      opening.bundle->second.resources.take(demand.amounts_on(site.agent), demand.roles);
    }
  }

  // Tells whether the pod has got a task.
  bool place(const Pod& pod, const Waiting& waiting) {
    const Placer placer({pod, *waiting.demand, snapshot_.cluster(), state_.settings},
                        state_.plugins);
    Opening* chosen = choose(pod, waiting, placer);
    if (chosen == nullptr) return false;
    Site& site = *chosen->prospect.site;
    if (auto preparation = placer.pre_bind(chosen->prospect.candidate)) {
      Candidate rehearsal = chosen->prospect.candidate;
      Claim claim = placer.reserve(rehearsal);
      snapshot_.add_resident(pod, *site.node, claim);
      begin_reservation(state_, pod, site, std::move(claim), std::move(*preparation));
      return false;
    }

    Claim claim = placer.reserve(chosen->prospect.candidate);
    snapshot_.add_resident(pod, *site.node, claim);
    snapshot_.count_task(*site.node);
    StringMap annotations = placer.bind(claim);
    if (pod.bound() && !pod.meta.annotations.contains(contract::kTaskIdAnnotation)) {
      annotations.emplace(kPresetNodeAnnotation, "true");
    }
    launch({.id = contract::new_task_id(pod.meta.uid, state_.random),
            .name = fmt::format("{}.{}.pod", pod.meta.name, pod.meta.ns),
            .resources = claim.resources,
            .limits = claim.limits},
           {.pod_uid = pod.meta.uid,
            .pod_namespace = pod.meta.ns,
            .pod_name = pod.meta.name,
            .ports = claim.ports,
            .annotations = std::move(annotations)},
           *chosen);
    // The agent's offers to other roles share its count of pods, and no longer pay for an executor.
    for (Opening& other : openings_) {
      if (other.prospect.site != &site || &other == chosen) continue;
      other.prospect = snapshot_.offered(site, other.tasks.empty() ? other.bundle->second.resources
                                                                   : other.prospect.candidate.free);
    }
    return true;
  }

  Opening* choose(const Pod& pod, const Waiting& waiting, const Placer& placer) {
    std::vector<Opening*> fitting;
    for (Opening& opening : openings_) {
      const Prospect& prospect = opening.prospect;
      if (prospect.refusal || (pod.bound() && prospect.site->node_name != pod.spec.node_name) ||
          placer.filter(prospect.candidate)) {
        continue;
      }
      if (fitting.empty() || fitting.back()->prospect.site != prospect.site) {
        fitting.push_back(&opening);
      } else if (suits_roles_better(prospect.candidate, fitting.back()->prospect.candidate,
                                    waiting.demand->roles)) {
        fitting.back() = &opening;
      }
    }
    std::vector<const Candidate*> candidates;
    for (Opening* opening : fitting) {
      if (opening->prospect.site->node_name == waiting.destination()) return opening;
      candidates.push_back(&opening->prospect.candidate);
    }
    return fitting.empty() ? nullptr : fitting[placer.choose(candidates)];
  }

  void launch(mesos::call::TaskInfo task, contract::Placement placement, Opening& opening) {
    Site& site = *opening.prospect.site;
    if (!site.executor) {
      const ExecutorTemplate& current = state_.settings.executor;
      note_new_executor(state_, site, {current.id, current.info, opening.prospect.for_executor});
      opening.pays_for_executor = true;
    }
    site.wants_minion = false;
    placement.node_name = site.node_name;
    placement.node_ip = site.agent.ip;
    placement.offer = opening.bundle->second.offers.front();
    placement.default_limits = state_.settings.default_limits;
    task.data = contract::encode_placement(placement);
    note_launch(state_, task.id, site, opening.bundle->second.offers, std::move(placement));
    opening.tasks.push_back(std::move(task));
  }

  State& state_;
  Snapshot snapshot_;
  std::vector<Opening> openings_;
};

bool wants_minions(const State& state) {
  return std::any_of(state.sites.begin(), state.sites.end(),
                     [](const auto& entry) { return entry.second.wants_minion; });
}

// Removes the bundles that it uses.
void launch_what_fits(State& state, Bundles& bundles) {
  const std::vector<PodPointer> pods = in_order_of_precedence(state, has_stake_in_offers);
  if (pods.empty() && !wants_minions(state)) return;
  Packing packing(state, bundles);
  packing.keep_room_for_orphans();
  for (const PodPointer& pod : pods) packing.serve(*pod);
  packing.start_minions();
  std::vector<Opening>& openings = packing.openings();

  // The ACCEPT that pays for a new executor must reach the master before those that share it.
  std::stable_partition(openings.begin(), openings.end(),
                        [](const Opening& opening) { return opening.pays_for_executor; });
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
  const bool wanted = wants_minions(state) ||
                      std::any_of(state.queue.begin(), state.queue.end(), [](const auto& entry) {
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
