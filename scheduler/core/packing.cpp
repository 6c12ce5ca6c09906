#include "scheduler/core/packing.h"

#include <algorithm>
#include <span>

#include "scheduler/core/load.h"
#include "scheduler/core/probation.h"
#include "scheduler/core/queue.h"
#include "scheduler/core/reservations.h"
#include "scheduler/core/residents.h"
#include "scheduler/core/sites.h"
#include "scheduler/core/starters.h"
#include "scheduler/core/tasks.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// In a large cluster a pod gets the best of a sample. That ends at the first figure of agents that
// fit, or at the second of agents tested if any of them fits.
constexpr std::size_t kMostCompared = 100;
constexpr std::size_t kMostTested = 200;

struct Opening {
  Bundles::iterator bundle;
  Prospect prospect;
  std::vector<mesos::call::TaskInfo> tasks;
  bool pays_for_executor = false;
  bool on_probation = false;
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

// Among the offers of one agent.
Opening* best_offer(std::span<Opening> openings, const Demand& demand, const Placer& placer) {
  Opening* best = nullptr;
  for (Opening& opening : openings) {
    const Prospect& prospect = opening.prospect;
    if (prospect.refusal || placer.filter(prospect.candidate)) continue;
    if (best == nullptr ||
        suits_roles_better(prospect.candidate, best->prospect.candidate, demand.roles)) {
      best = &opening;
    }
  }
  return best;
}

// The same for a pod that is no suspect.
Opening* best_of(std::span<Opening> openings, const Demand& demand, const Placer& placer) {
  if (openings.empty() || openings.front().on_probation) return nullptr;
  return best_offer(openings, demand, placer);
}

// A sample would miss the few nodes that it asks for.
bool has_favourite_nodes(const Pod& pod) {
  return !pod.preferred_nodes.empty() ||
         std::any_of(pod.pod_terms.begin(), pod.pod_terms.end(),
                     [](const PodTerm& term) { return !term.anti && term.weight > 0; });
}

class Packing {
 public:
  Packing(State& state, Bundles& bundles) : state_(state), supposition_(state) {
    // The spans point into it.
    openings_.reserve(bundles.size());
    for (auto bundle = bundles.begin(); bundle != bundles.end(); ++bundle) {
      Site* site = find_in(state.sites, bundle->first.first);
      if (site == nullptr) continue;
      openings_.push_back({bundle, as_offered(state, *site, bundle->second.resources)});
      openings_.back().on_probation = is_on_probation(state, *site);
      if (index_of_.try_emplace(site, agents_.size()).second) {
        agents_.emplace_back(&openings_.back(), 1);
      } else {
        agents_.back() = {agents_.back().data(), agents_.back().size() + 1};
      }
    }
    if (agents_.size() <= kMostCompared) return;
    interleave_zones();
    if (spreads()) cursor_ = state.random.below(agents_.size());
  }

  void serve(const Pod& pod) {
    const Waiting& waiting = state_.queue.at(pod.meta.uid);
    if (takes_offers(state_, waiting) && place(pod, waiting))
      return leave_queue(state_, pod.meta.uid);
    const Site* site = site_of_node(state_, waiting.destination());
    if (site == nullptr || !site->node) return;
    keep_room(*waiting.demand, *site);
    // Or the successor of a victim that it shuns would take that one's place.
    supposition_.add(state_.pods.at(pod.meta.uid), site->node);
    ++arrivals_;
  }

  // A pod that has just lost its task is not in the queue until it has been read afresh.
  void keep_room_for_orphans() {
    for (const kube::Uid& uid : state_.pods_being_read) {
      const PodRecord& record = state_.pods.at(uid);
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
      if (opening.on_probation && !needs_proof(state_, site)) continue;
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
  // Agents often register zone by zone, and a sample from one zone would leave a spread no choice.
  void interleave_zones() {
    std::map<std::string, std::size_t> seen;
    std::multimap<std::size_t, std::span<Opening>> by_turn;
    for (const std::span<Opening> agent : agents_) {
      const NodePointer& node = agent.front().prospect.site->node;
      by_turn.emplace(seen[node ? node->meta.label(kZoneLabel) : ""]++, agent);
    }
    agents_.clear();
    for (const auto& [turn, agent] : by_turn) {
      index_of_[agent.front().prospect.site] = agents_.size();
      agents_.push_back(agent);
    }
  }

  void keep_room(const Demand& demand, const Site& site) {
    for (Opening& opening : openings_on(&site)) {
      set_aside(demand, opening.prospect.candidate);
      opening.bundle->second.resources.take(demand.amounts_on(site.agent), demand.roles);
    }
  }

  // Tells whether the pod has got a task.
  bool place(const Pod& pod, const Waiting& waiting) {
    const PodRecord& record = state_.pods.at(pod.meta.uid);
    if (why_barred(state_, record)) return false;
    const Placer placer = placer_for(state_, pod, *waiting.demand);
    Opening* chosen = record.failed_launch ? choose_for_suspect(record, *waiting.demand, placer)
                                           : choose(pod, waiting, placer);
    if (chosen == nullptr) return false;
    Site& site = *chosen->prospect.site;
    if (auto preparation = placer.pre_bind(chosen->prospect.candidate)) {
      Candidate rehearsal = chosen->prospect.candidate;
      Claim claim = placer.reserve(rehearsal);
      begin_reservation(state_, pod, site, std::move(claim), std::move(*preparation));
      return false;
    }

    Claim claim = placer.reserve(chosen->prospect.candidate);
    ++arrivals_;
    StringMap annotations = placer.bind(claim);
    if (pod.bound() && !pod.meta.annotations.contains(contract::kTaskIdAnnotation)) {
      annotations.emplace(kPresetNodeAnnotation, "true");
    }
    launch({.id = new_task_id_on(state_, site, pod.meta.uid, claim.resources.total().cpu),
            .name = fmt::format("{}.{}.pod", pod.meta.name, pod.meta.ns),
            .resources = claim.resources,
            .limits = claim.limits},
           {.pod_uid = pod.meta.uid,
            .pod_namespace = pod.meta.ns,
            .pod_name = pod.meta.name,
            .ports = claim.ports,
            .annotations = std::move(annotations),
            .cpu_limit = waiting.demand->size.limits.cpu},
           *chosen);
    // The agent's offers to other roles share its count of pods, and no longer pay for an executor.
    for (Opening& other : openings_on(&site)) {
      if (record.failed_launch) other.on_probation = true;
      if (&other == chosen) continue;
      other.prospect = as_offered(
          state_, site,
          other.tasks.empty() ? other.bundle->second.resources : other.prospect.candidate.free);
    }
    return true;
  }

  Opening* choose_for_suspect(const PodRecord& record, const Demand& demand, const Placer& placer) {
    const Site* site = find_in(state_.sites, record.failed_launch->agent);
    if (site == nullptr || !is_next_suspect(state_, *site, record.pod->meta.uid)) return nullptr;
    // Alone it harms nobody, so the ceiling on limits is not for it.
    const std::span<Opening> openings = openings_on(site);
    if (openings.empty()) return nullptr;
    const Millicpu room = openings.front().prospect.candidate.cpu_limit_room;
    for (Opening& each : openings) each.prospect.candidate.cpu_limit_room = Millicpu(INT64_MAX);
    Opening* best = best_offer(openings, demand, placer);
    for (Opening& each : openings) each.prospect.candidate.cpu_limit_room = room;
    return best;
  }

  Opening* choose(const Pod& pod, const Waiting& waiting, const Placer& placer) {
    const Demand& demand = *waiting.demand;
    if (const std::string* pinned = pod.pinned_node()) {
      return best_of(openings_on(site_of_node(state_, *pinned)), demand, placer);
    }
    if (!waiting.destination().empty()) {
      const Site* site = site_of_node(state_, waiting.destination());
      if (Opening* kept = best_of(openings_on(site), demand, placer)) return kept;
    }
    if (!placer.is_impersonal() || !waiting.destination().empty()) {
      return best_of_sample(pod, demand, placer);
    }
    // Only affinity and spread can make room out of another pod's coming.
    const std::size_t since = pod.pod_terms.empty() && pod.spread.empty() ? 0 : arrivals_;
    const std::size_t* failed = find_in(failures_, Likeness(pod, demand));
    if (failed != nullptr && *failed >= since) return nullptr;
    Opening* best = best_of_sample(pod, demand, placer);
    if (best == nullptr) failures_[Likeness(pod, demand)] = arrivals_;
    return best;
  }

  Opening* best_of_sample(const Pod& pod, const Demand& demand, const Placer& placer) {
    const bool samples = !has_favourite_nodes(pod) && placer.is_impersonal();
    std::vector<Opening*> fitting;
    std::vector<const Candidate*> candidates;
    std::size_t first_fit = 0;
    std::size_t tested = 0;
    while (tested < agents_.size()) {
      if (Opening* best = best_of(agents_[(cursor_ + tested) % agents_.size()], demand, placer)) {
        if (fitting.empty()) first_fit = tested;
        fitting.push_back(best);
        candidates.push_back(&best->prospect.candidate);
      }
      ++tested;
      if (samples && !fitting.empty() &&
          (fitting.size() == kMostCompared || tested >= kMostTested)) {
        break;
      }
    }
    if (fitting.empty()) return nullptr;
    // Packing stays with the same agents until they are full.
    if (agents_.size() > kMostCompared) cursor_ += spreads() ? tested : first_fit;
    return fitting[placer.choose(candidates)];
  }

  bool spreads() const { return state_.settings.strategy == Strategy::kSpread; }

  std::span<Opening> openings_on(const Site* site) const {
    const std::size_t* index = find_in(index_of_, site);
    return index != nullptr ? agents_[*index] : std::span<Opening>();
  }

  void launch(mesos::call::TaskInfo task, contract::Placement placement, Opening& opening) {
    Site& site = *opening.prospect.site;
    if (!site.executor) {
      const ExecutorTemplate& current = state_.settings.executor;
      note_new_executor(state_, site, {current.id, current.info, opening.prospect.for_executor});
      opening.pays_for_executor = true;
    }
    if (std::exchange(site.wants_minion, false)) --state_.minions_wanted;
    placement.node_name = site.node_name;
    placement.node_ip = site.agent.ip;
    placement.offer = opening.bundle->second.offers.front();
    placement.default_limits = state_.settings.default_limits;
    task.data = contract::encode_placement(placement);
    note_launch(state_, task.id, site, opening.bundle->second.offers, std::move(placement));
    opening.tasks.push_back(std::move(task));
  }

  State& state_;
  Supposition supposition_;
  std::vector<Opening> openings_;
  std::vector<std::span<Opening>> agents_;
  std::unordered_map<const Site*, std::size_t> index_of_;  // In `agents_`.
  std::size_t cursor_ = 0;                                 // Where the next sample starts.
  std::size_t arrivals_ = 0;                               // Of pods on nodes, in this round.
  std::map<Likeness, std::size_t> failures_;  // Each with the arrivals there had been by then.
};

}  // namespace

void launch_what_fits(State& state, Bundles& bundles) {
  const std::vector<PodPointer> pods = in_order_of_precedence(state, has_stake_in_offers);
  if (pods.empty() && state.minions_wanted == 0) return;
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

}  // namespace minion::scheduler
