// What the executor must remember about a Mesos task, since the agent never tells it again.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/contract/task.h"
#include "common/mesos/executor_api.h"

namespace minion::executor {

struct TaskRecord {
  mesos::LaunchedTask task;
  Result<contract::Placement> placement;  // Read from the task's data.
  WallTime received;
  mesos::TaskState state = mesos::TaskState::kStaging;  // Of the latest update.
  bool has_had_pod = false;
  bool killed = false;
  std::optional<Duration> kill_grace;
  bool agent_has_update = false;                  // Until it has, it takes the task for staging.
  std::vector<mesos::TaskStatus> unacknowledged;  // Oldest first.

  bool ended() const;
  // The record of a task that the first release launched may not say.
  bool has_size() const { return task.resources.memory > Bytes(); }
  contract::CpuAndMemory size() const { return {task.resources.cpu, task.resources.memory}; }
};

TaskRecord new_task_record(mesos::LaunchedTask task, WallTime now);

std::string encode_task_record(const TaskRecord& record);
Result<TaskRecord> decode_task_record(std::string_view text);

}  // namespace minion::executor
