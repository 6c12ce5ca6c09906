// An executor's id is that of its ExecutorTemplate. While Mesos lists a phantom executor on an
// agent (see core/agents/executors.h), the next one there is of a later generation:
// "minion-1f3c.1".
#pragma once

#include "common/mesos/scheduler_api.h"
#include "scheduler/model/node.h"
#include "scheduler/model/settings.h"

namespace minion::scheduler {

mesos::ExecutorId template_of(const mesos::ExecutorId& id);
std::int64_t generation_of(const mesos::ExecutorId& id);

// What a scheduler has noted on the Node that this executor runs, or else what it started with.
std::string recorded_revision(const Node& node, const mesos::ExecutorId& id);

// It has no resources yet.
mesos::Executor make_executor(const ExecutorTemplate& from, std::int64_t generation);

}  // namespace minion::scheduler
