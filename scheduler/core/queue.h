// Pods that wait for a task: whether any agent could take them, and telling their owners why not.
//
// A pod is first tested against whole agents, which takes no offer. One that suits no agent says so
// at once and leaves offers suppressed. Any other asks for a REVIVE, and does so again whenever the
// set of agents that suit it changes, since their offers may have been declined for a long time.
#pragma once

#include "scheduler/core/state.h"

namespace minion::scheduler {

// May be repeated.
void enqueue(State& state, const PodRecord& record);

// The pod itself has changed.
void reconsider(State& state, const PodRecord& record);

// Something has changed that may let waiting pods fit.
void rethink_queue(State& state);

// Keeps the pod from offers for a while, after a launch that failed.
void back_off(State& state, PodRecord& record);

// Tells when it next has something to do.
TimePoint review_queue(State& state);

}  // namespace minion::scheduler
