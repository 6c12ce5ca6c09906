#include "executor/resources/holdings.h"

namespace minion::executor {

contract::CpuAndMemory total_of(const Extensions& extensions) {
  contract::CpuAndMemory total;
  for (const contract::Extension& extension : extensions) total = total + extension.size;
  return total;
}

Holdings::Holdings(const std::map<mesos::TaskId, TaskRecord>& tasks) {
  for (const auto& [id, record] : tasks) {
    if (record.ended() || record.killed) continue;
    if (const auto extension = contract::extension_of_task(id)) {
      (extension->port != 0 ? ports_ : by_owner_[extension->owner]).push_back(*extension);
    }
  }
}

const Extensions& Holdings::of(const kube::Uid& owner) const {
  static const Extensions kNone;
  const auto found = by_owner_.find(owner);
  return found != by_owner_.end() ? found->second : kNone;
}

}  // namespace minion::executor
