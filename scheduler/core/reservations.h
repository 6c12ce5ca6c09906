// Pods for which a node is chosen, and which wait for a rule's preparation before they take a task.
//
// A reservation lives in the pod's place in the queue. When it fails, or the pod leaves the queue,
// nothing is left of what it held.
#pragma once

#include "scheduler/core/candidates.h"

namespace minion::scheduler {

void begin_reservation(State& state, const Pod& pod, const Site& site, Claim claim,
                       Preparation preparation);

// `placer` is the pod's own. Tells whether the pod is to look for offers.
bool review_reservation(State& state, PodRecord& record, Waiting& waiting, const Placer& placer);

void note_preparation(State& state, const kube::Uid& uid, const Write& write,
                      const Result<>& outcome);

}  // namespace minion::scheduler
