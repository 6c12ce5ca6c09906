#include "scheduler/core/tasks/task_size.h"

#include "common/base/strings.h"

namespace minion::scheduler {

mesos::TaskId new_sized_task_id(const kube::Uid& pod, contract::CpuAndMemory size, Random& random) {
  return mesos::TaskId(fmt::format("{}-{}m-{}Mi", contract::new_task_id(pod, random),
                                   size.cpu.count, size.memory.mebibytes_rounded_up()));
}

SizeInTaskId size_in_task_id(const mesos::TaskId& task) {
  const std::string_view id = task.str();
  const std::vector<std::string> parts = split(id.substr(id.rfind('.') + 1), '-');
  SizeInTaskId size;
  if (const auto cpu = parse_quantity(parts.size() > 1 ? parts[1] : "")) size.cpu = cpu->cpu();
  if (const auto memory = parse_quantity(parts.size() > 2 ? parts[2] : "")) {
    size.memory = memory->bytes();
  }
  return size;
}

}  // namespace minion::scheduler
