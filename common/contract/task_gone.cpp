#include "common/contract/task_gone.h"

#include "common/base/json.h"

namespace minion::contract {
namespace {

constexpr int kTaskGoneVersion = 1;
constexpr std::string_view kTaskGoneType = "taskGone";

}  // namespace

std::string encode_task_gone(const mesos::TaskId& task) {
  return Json::object(
             {{"version", kTaskGoneVersion}, {"type", kTaskGoneType}, {"task", task.str()}})
      .dump();
}

std::optional<mesos::TaskId> decode_task_gone(std::string_view data) {
  const Json json = Json::parse(data).value_or(Json());
  if (json["version"].integer() != kTaskGoneVersion || json["type"].text() != kTaskGoneType) {
    return std::nullopt;
  }
  return mesos::TaskId(json["task"].string());
}

}  // namespace minion::contract
