// Which of its pod's host ports each task holds. A pod that shares a port with an earlier pod gets
// a task without it. Only the launch tells that, so ROOT/shared-ports.json keeps it for later
// executors.
#pragma once

#include "common/base/log.h"
#include "common/contract/node_ports.h"
#include "executor/mesos/task_store.h"

namespace minion::executor {

class TaskPorts {
 public:
  // `records` are those that an earlier executor has left.
  TaskPorts(const std::string& root_dir, const TaskStore::Records& records);

  void update(const TaskStore::Records& records);

  // Of all tasks that have not ended.
  const contract::Ports& used() const { return used_; }
  const contract::Ports& held() const { return held_; }

 private:
  void save();

  std::string path_;
  std::map<mesos::TaskId, contract::Ports> not_held_;  // It has an entry for each such task.
  contract::Ports used_;
  contract::Ports held_;
  bool saved_ = true;
  log::ThrottledWarning saving_{"saving the ports that pods share"};
};

}  // namespace minion::executor
