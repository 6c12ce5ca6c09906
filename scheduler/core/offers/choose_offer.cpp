#include "scheduler/core/offers/choose_offer.h"

#include <algorithm>

namespace minion::scheduler {
namespace {

// In a large cluster a pod gets the best of a sample. The sample ends when 100 agents fit, or when
// 200 have been tested and at least one fits.
constexpr std::size_t kMostCompared = 100;
constexpr std::size_t kMostTested = 200;

// Of two offers of one agent, the better has more CPU in the role that the pod prefers.
bool suits_roles_better(const Candidate& one, const Candidate& other, const mesos::Roles& roles) {
  for (const std::string& role : roles) {
    const Millicpu in_one = one.free.available_to({role}).cpu;
    const Millicpu in_other = other.free.available_to({role}).cpu;
    if (in_one != in_other) return in_one > in_other;
  }
  return false;
}

// The best among the offers of one agent.
OpenOffer* best_offer(std::span<OpenOffer> offers, const Demand& demand, const Placer& placer) {
  OpenOffer* best = nullptr;
  for (OpenOffer& offer : offers) {
    if (offer.left.refusal || placer.filter(offer.left.candidate)) continue;
    if (best == nullptr ||
        suits_roles_better(offer.left.candidate, best->left.candidate, demand.roles)) {
      best = &offer;
    }
  }
  return best;
}

// Such a pod is compared on every agent, since a sample would miss the few that it prefers.
bool prefers_some_nodes(const Pod& pod) {
  return !pod.preferred_nodes.empty() ||
         std::ranges::any_of(pod.pod_terms,
                             [](const PodTerm& term) { return !term.anti && term.weight > 0; });
}

}  // namespace

OfferChooser::OfferChooser(Context& context, const AgentTable& agents, std::span<OpenOffer> offers)
    : agents_(agents), spreads_(context.settings().strategy == Strategy::kSpread) {
  for (OpenOffer& offer : offers) {
    if (index_of_.try_emplace(offer.agent, by_agent_.size()).second) {
      by_agent_.emplace_back(&offer, 1);
    } else {
      by_agent_.back() = {by_agent_.back().data(), by_agent_.back().size() + 1};
    }
  }
  if (by_agent_.size() <= kMostCompared) return;
  interleave_zones();
  if (spreads_) cursor_ = context.random().below(by_agent_.size());
}

// Agents often register zone by zone, and a sample from one zone would give a topology spread
// constraint no choice.
void OfferChooser::interleave_zones() {
  std::map<std::string, std::size_t> seen;
  std::multimap<std::size_t, std::span<OpenOffer>> by_turn;
  for (const std::span<OpenOffer> offers : by_agent_) {
    const NodePointer& node = offers.front().agent->node();
    by_turn.emplace(seen[node ? node->meta.label(kZoneLabel) : ""]++, offers);
  }
  by_agent_.clear();
  for (const auto& [turn, offers] : by_turn) {
    index_of_[offers.front().agent] = by_agent_.size();
    by_agent_.push_back(offers);
  }
}

std::span<OpenOffer> OfferChooser::offers_of(const TrackedAgent* agent) const {
  const std::size_t* index = find_in(index_of_, agent);
  return index != nullptr ? by_agent_[*index] : std::span<OpenOffer>();
}

OpenOffer* OfferChooser::choose(const QueuedPod& queued, const Placer& placer) {
  const Pod& pod = queued.pod();
  const Demand& demand = *queued.demand();
  if (const std::string* pinned = pod.pinned_node()) {
    return best_offer(offers_of(agents_.find_by_node(*pinned)), demand, placer);
  }
  if (!queued.destination().empty()) {
    const TrackedAgent* agent = agents_.find_by_node(queued.destination());
    if (OpenOffer* kept = best_offer(offers_of(agent), demand, placer)) return kept;
  }
  if (!placer.is_impersonal() || !queued.destination().empty()) {
    return best_of_sample(pod, demand, placer);
  }
  // If a pod with the same signature found no offer, this one finds none either. With affinity or
  // spread, that is true only until another pod is placed.
  const std::size_t valid_from = pod.pod_terms.empty() && pod.spread.empty() ? 0 : placed_;
  const std::size_t* failed = find_in(failures_, PodSignature(pod, demand));
  if (failed != nullptr && *failed >= valid_from) return nullptr;
  OpenOffer* best = best_of_sample(pod, demand, placer);
  if (best == nullptr) failures_[PodSignature(pod, demand)] = placed_;
  return best;
}

OpenOffer* OfferChooser::best_of_sample(const Pod& pod, const Demand& demand,
                                        const Placer& placer) {
  const bool samples = !prefers_some_nodes(pod) && placer.is_impersonal();
  std::vector<OpenOffer*> fitting;
  std::vector<const Candidate*> candidates;
  std::size_t first_fit = 0;
  std::size_t tested = 0;
  while (tested < by_agent_.size()) {
    const std::span<OpenOffer> offers = by_agent_[(cursor_ + tested) % by_agent_.size()];
    if (OpenOffer* best = best_offer(offers, demand, placer)) {
      if (fitting.empty()) first_fit = tested;
      fitting.push_back(best);
      candidates.push_back(&best->left.candidate);
    }
    ++tested;
    if (samples && !fitting.empty() && (fitting.size() == kMostCompared || tested >= kMostTested)) {
      break;
    }
  }
  if (fitting.empty()) return nullptr;
  // With the strategy `pack`, the next sample has the same agents until they are full.
  if (by_agent_.size() > kMostCompared) cursor_ += spreads_ ? tested : first_fit;
  return fitting[placer.choose(candidates)];
}

}  // namespace minion::scheduler
