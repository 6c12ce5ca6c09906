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

// Whatever was kept for the pod is free for others. It need not be in the queue.
void leave_queue(State& state, const kube::Uid& uid);

void clear_queue(State& state);

// The pod itself has changed.
void reconsider(State& state, PodRecord& record);

// Something has changed that may let waiting pods fit.
void rethink_queue(State& state);

// Keeps the pod from offers for a while, after a launch that failed.
void back_off(State& state, PodRecord& record);

// Makes a pod in the queue sit out its backoff, and says why.
void postpone(State& state, const PodRecord& record, Waiting& waiting);

// Something has changed that gives an unbound pod's next launch a better chance.
void cut_backoff_short(State& state, PodRecord& record);

void set_suitable_agents(State& state, Waiting& waiting, std::size_t hash);

// For the pod's condition, and as an event if it is news.
void set_reason(State& state, const Pod& pod, Waiting& waiting, std::string reason);

// With no node it takes the nomination back.
void nominate(State& state, const PodRecord& record, Waiting& waiting, const std::string& node);

// The pods in the queue that pass the test, in the order in which they are served.
std::vector<PodPointer> in_order_of_precedence(const State& state,
                                               bool (*test)(const State&, const Pod&,
                                                            const Waiting&));

void review_queue(State& state);

}  // namespace minion::scheduler
