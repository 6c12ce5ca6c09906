#pragma once

#include <string>
#include <string_view>

#include "common/mesos/ids.h"

namespace minion::mesos {

enum class TaskState {
  kStaging,
  kStarting,
  kRunning,
  kKilling,
  kFinished,
  kFailed,
  kKilled,
  kError,
  kLost,
  kDropped,
  kUnreachable,
  kGone,
  kGoneByOperator,
  kUnknown,
};

std::string_view to_string(TaskState state);  // "TASK_RUNNING"
TaskState parse_task_state(std::string_view name);

struct TaskStatus {
  TaskId task;
  TaskState state = TaskState::kUnknown;
  std::string message;
  std::string source;  // "SOURCE_EXECUTOR"
  std::string reason;  // "REASON_RECONCILIATION"
  std::string data;
  std::string uuid;  // 16 raw bytes. Exactly the updates that have one are acknowledged.
  AgentId agent;
  ExecutorId executor;

  bool operator==(const TaskStatus&) const = default;
};

TaskStatus decode_task_status(JsonView json);
Json encode_task_status(const TaskStatus& status);

}  // namespace minion::mesos
