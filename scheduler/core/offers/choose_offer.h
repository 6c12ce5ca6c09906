// Chooses the best offer for each pod, among the offers of one decision.
#pragma once

#include <span>

#include "scheduler/core/agents/candidates.h"
#include "scheduler/core/queue/queued_pod.h"

namespace minion::scheduler {

// A MergedOffer while it is being shared out.
struct OpenOffer {
  MergedOffers::iterator merged;
  TrackedAgent* agent = nullptr;
  CandidateAgent left;        // What the tasks so far have left of it.
  bool has_launched = false;  // Whether `left` has changed since it was opened.
  bool pays_for_executor = false;
};

class OfferChooser {
 public:
  // The offers of one agent are adjacent in `offers`, which must outlive this.
  OfferChooser(Context& context, const AgentTable& agents, std::span<OpenOffer> offers);

  // One for each role that the agent is offered to. `agent` may be null.
  std::span<OpenOffer> offers_of(const TrackedAgent* agent) const;

  // Null if no offer fits.
  OpenOffer* choose(const QueuedPod& queued, const Placer& placer);

  // A pod has been put on a node, which may let in a pod that affinity or spread has kept out.
  void pod_placed() { ++placed_; }

 private:
  void interleave_zones();
  OpenOffer* best_of_sample(const Pod& pod, const Demand& demand, const Placer& placer);

  const AgentTable& agents_;
  const bool spreads_;
  std::vector<std::span<OpenOffer>> by_agent_;
  std::unordered_map<const TrackedAgent*, std::size_t> index_of_;  // In `by_agent_`.
  std::size_t cursor_ = 0;                                         // Where the next sample starts.
  std::size_t placed_ = 0;
  std::map<PodSignature, std::size_t> failures_;  // Each with the value of `placed_` at the time.
};

}  // namespace minion::scheduler
