// A message from the scheduler to an executor, about a task that the master does not know.
//
// A launch that a partition has delayed can reach an agent just after the agent has listed its
// tasks for the master. The master then neither counts that task nor forwards a KILL for it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/mesos/ids.h"

namespace minion::contract {

std::string encode_task_gone(const mesos::TaskId& task);
// Returns nothing for a message of another kind.
std::optional<mesos::TaskId> decode_task_gone(std::string_view data);

}  // namespace minion::contract
