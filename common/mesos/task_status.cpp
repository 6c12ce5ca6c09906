#include "common/mesos/task_status.h"

#include <algorithm>
#include <array>

#include "common/base/encoding.h"

namespace minion::mesos {
namespace {

constexpr std::array<std::string_view, 14> kStateNames = {
    "TASK_STAGING",          "TASK_STARTING",    "TASK_RUNNING",
    "TASK_KILLING",          "TASK_FINISHED",    "TASK_FAILED",
    "TASK_KILLED",           "TASK_ERROR",       "TASK_LOST",
    "TASK_DROPPED",          "TASK_UNREACHABLE", "TASK_GONE",
    "TASK_GONE_BY_OPERATOR", "TASK_UNKNOWN"};

}  // namespace

std::string_view to_string(TaskState state) {
  return kStateNames.at(static_cast<std::size_t>(state));
}

TaskState parse_task_state(std::string_view name) {
  const auto* found = std::find(kStateNames.begin(), kStateNames.end(), name);
  if (found == kStateNames.end()) return TaskState::kUnknown;
  return static_cast<TaskState>(found - kStateNames.begin());
}

TaskStatus decode_task_status(JsonView json) {
  return {.task = decode_id<TaskId>(json["task_id"]),
          .state = parse_task_state(json["state"].text()),
          .message = json["message"].string(),
          .source = json["source"].string(),
          .reason = json["reason"].string(),
          .data = base64_decode(json["data"].text()).value_or(""),
          .uuid = base64_decode(json["uuid"].text()).value_or(""),
          .agent = decode_id<AgentId>(json["agent_id"]),
          .executor = decode_id<ExecutorId>(json["executor_id"])};
}

Json encode_task_status(const TaskStatus& status) {
  Json json =
      Json::object({{"task_id", encode_id(status.task)}, {"state", to_string(status.state)}});
  json.set_unless_empty("message", status.message)
      .set_unless_empty("source", status.source)
      .set_unless_empty("reason", status.reason)
      .set_unless_empty("data", base64_encode(status.data))
      .set_unless_empty("uuid", base64_encode(status.uuid));
  if (!status.agent.empty()) json.set("agent_id", encode_id(status.agent));
  if (!status.executor.empty()) json.set("executor_id", encode_id(status.executor));
  return json;
}

}  // namespace minion::mesos
