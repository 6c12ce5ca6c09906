// What Mesos holds for each pod, by the executor's records of its tasks. No I/O.
#pragma once

#include <map>
#include <vector>

#include "common/contract/extension.h"
#include "executor/mesos/task_record.h"

namespace minion::executor {

using Extensions = std::vector<contract::Extension>;

contract::CpuAndMemory total_of(const Extensions& extensions);

// The extension tasks that have not ended, and that Mesos has not been asked to kill.
class Holdings {
 public:
  Holdings() = default;
  explicit Holdings(const std::map<mesos::TaskId, TaskRecord>& tasks);

  const std::map<kube::Uid, Extensions>& by_owner() const { return by_owner_; }
  const Extensions& of(const kube::Uid& owner) const;
  // Those that hold a port. They count for no owner.
  const Extensions& ports() const { return ports_; }

 private:
  Extensions ports_;
  std::map<kube::Uid, Extensions> by_owner_;
};

}  // namespace minion::executor
