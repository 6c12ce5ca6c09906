#include "executor/mesos/task_record.h"

#include "common/base/encoding.h"

namespace minion::executor {
namespace {

constexpr int kTaskRecordVersion = 1;

}  // namespace

bool TaskRecord::ended() const {
  return state == mesos::TaskState::kFinished || state == mesos::TaskState::kFailed ||
         state == mesos::TaskState::kKilled;
}

TaskRecord new_task_record(mesos::LaunchedTask task, WallTime now) {
  auto placement = contract::decode_placement(task.data);
  return {std::move(task), std::move(placement), now};
}

std::string encode_task_record(const TaskRecord& record) {
  return Json::object(
             {{"version", kTaskRecordVersion},
              {"id", record.task.id.str()},
              {"name", record.task.name},
              {"agent", record.task.agent.str()},
              {"data", base64_encode(record.task.data)},
              {"size", contract::encode_size(record.size())},
              {"received", format_time(record.received, 3)},
              {"state", to_string(record.state)},
              {"hasHadPod", record.has_had_pod},
              {"killed", record.killed},
              {"killGraceNanos", record.kill_grace ? Json(record.kill_grace->count()) : Json()},
              {"agentHasUpdate", record.agent_has_update},
              {"unacknowledged", Json::array_of(record.unacknowledged, mesos::encode_task_status)}})
      .dump();
}

Result<TaskRecord> decode_task_record(std::string_view text) {
  const auto parsed = Json::parse(text);
  if (!parsed) return fail(parsed.error());
  const JsonView json = *parsed;
  if (json["version"].integer() != kTaskRecordVersion) {
    return fail("it has version {}, and this minion reads version {}", json["version"].dump(),
                kTaskRecordVersion);
  }
  TaskRecord record = new_task_record(
      {mesos::TaskId(json["id"].string()), json["name"].string(),
       mesos::AgentId(json["agent"].string()), base64_decode(json["data"].text()).value_or("")},
      parse_time(json["received"].text()).value_or(WallTime()));
  const contract::CpuAndMemory size = contract::decode_size(json["size"]);
  record.task.resources = {size.cpu, size.memory};
  record.state = mesos::parse_task_state(json["state"].text());
  record.has_had_pod = json["hasHadPod"].boolean();
  record.killed = json["killed"].boolean();
  if (const auto grace = json["killGraceNanos"].optional_integer()) {
    record.kill_grace = Duration(*grace);
  }
  record.agent_has_update = json["agentHasUpdate"].boolean();
  record.unacknowledged = json["unacknowledged"].map(mesos::decode_task_status);
  const bool is_live = record.state <= mesos::TaskState::kRunning;
  if (!is_live && !record.ended()) return fail("it has no state that an executor gives a task");
  if (is_live && record.has_had_pod && !record.placement) return fail(record.placement.error());
  return record;
}

}  // namespace minion::executor
