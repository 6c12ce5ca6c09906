// Tasks: binding their pods, acknowledging, reconciling, and killing those that no pod wants.
#pragma once

#include "scheduler/core/state.h"

namespace minion::scheduler {

void note_launch(State& state, const mesos::TaskId& id, const Site& site,
                 std::vector<mesos::OfferId> offers, contract::Placement placement);
void note_update(State& state, const mesos::TaskStatus& status);
void note_binding(State& state, const mesos::TaskId& id, const Result<>& outcome);

// Takes the task that `pod`'s annotations name for the pod's own, unless it is known to have ended.
void adopt_annotated_task(State& state, PodRecord& record, const Pod& pod);

void review_tasks(State& state);

}  // namespace minion::scheduler
