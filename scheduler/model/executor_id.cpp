#include "scheduler/model/executor_id.h"

#include "common/base/strings.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {

mesos::ExecutorId template_of(const mesos::ExecutorId& id) {
  return mesos::ExecutorId(id.str().substr(0, id.str().find('.')));
}

std::int64_t generation_of(const mesos::ExecutorId& id) {
  const std::size_t dot = id.str().find('.');
  return dot == std::string::npos ? 0 : parse_integer(id.str().substr(dot + 1)).value_or(0);
}

std::string recorded_revision(const Node& node, const mesos::ExecutorId& id) {
  const std::string recorded = node.meta.annotation(kRevisionAnnotation);
  const bool applies = node.meta.annotation(contract::kExecutorIdAnnotation) == id.str();
  return applies && !recorded.empty() ? recorded : template_of(id).str();
}

mesos::Executor make_executor(const ExecutorTemplate& from, std::int64_t generation) {
  if (generation == 0) return {from.id, from.info};
  const mesos::ExecutorId id(fmt::format("{}.{}", from.id, generation));
  Json info = *from.info;
  info.set("executor_id", mesos::encode_id(id));
  return {id, std::make_shared<const Json>(std::move(info))};
}

}  // namespace minion::scheduler
