// One agent as it would be without some of its pods, for a pod that wants to preempt.
#pragma once

#include "scheduler/core/candidates.h"
#include "scheduler/core/evictions.h"
#include "scheduler/core/occupancy.h"
#include "scheduler/core/residents.h"

namespace minion::scheduler {

// The pods for which room is kept, by node.
using Nominees = std::multimap<std::string, kube::Uid>;

class Trial {
 public:
  struct Context {
    State& state;
    const Nominees& nominees;
    const Pod& pod;
    const Demand& demand;
  };

  // `free` is what the pod can count on there before any eviction.
  Trial(const Context& context, const Occupancy& occupancy, mesos::Resources free)
      : context_(context),
        occupancy_(occupancy),
        free_(std::move(free)),
        supposition_(context.state) {}

  // With every pod where it is. `placer` is the pod's.
  bool fits(const Placer& placer) const;

  // Those that matter most come first. There are none if pods that are leaving anyway make the
  // room.
  std::optional<std::vector<PodRecord*>> find_victims(const Allowance& allowance);

  // Roughly how many residents it has looked at.
  std::size_t work() const { return work_; }

 private:
  std::vector<const Pod*> rivals() const;
  bool spare(PodRecord& tenant);
  bool fits_without_the_gone();

  const Context& context_;
  const Occupancy& occupancy_;
  mesos::Resources free_;
  Supposition supposition_;
  std::map<const Pod*, mesos::Resources> gone_;
  std::size_t work_ = 0;
};

}  // namespace minion::scheduler
