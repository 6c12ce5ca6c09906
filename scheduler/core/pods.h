// Pods that have no task: which of them need one, and which are to be failed or deleted.
#pragma once

#include "scheduler/core/state.h"

namespace minion::scheduler {

void note_pod(State& state, const PodPointer& before, const PodPointer& after);
void note_fresh_pod(State& state, const kube::Uid& uid, const PodPointer& fresh);

// `executors` is a listing that was asked for at `asked_at`.
void remove_stale_mirrors(State& state, const mesos::AgentExecutors& executors, TimePoint asked_at);

void review_pods(State& state);

}  // namespace minion::scheduler
