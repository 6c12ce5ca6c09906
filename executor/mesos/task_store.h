// The executor's tasks. Each change is on disk, in ROOT/tasks, before the call that makes it ends.
#pragma once

#include <map>

#include "common/base/log.h"
#include "common/kube/pod.h"
#include "executor/mesos/next_update.h"

namespace minion::executor {

class TaskStore {
 public:
  using Records = std::map<mesos::TaskId, TaskRecord>;

  static constexpr const char* kDirectory = "/tasks";  // In the root directory.

  // Takes over what an earlier executor left there. `random` makes the ids of updates.
  static Result<TaskStore> open(const std::string& root_dir, Random random);

  // A task stays until the agent has acknowledged its end.
  const Records& records() const { return records_; }

  // Set when the latest change could not be saved. The change still takes effect in memory.
  const std::string& problem() const { return warning_.problem(); }

  // What is wrong with each record that could not be read, by its name.
  const StringMap& damage() const { return damage_; }
  // A damaged record may be that of a task which still lives.
  bool is_surely_empty() const { return records_.empty() && damage_.empty(); }
  // If the record of the task that this pod names is damaged, makes it anew from the pod's
  // annotations and returns true.
  bool repair(const kube::Pod& pod, const contract::Defaults& defaults, WallTime now);

  void launch(mesos::LaunchedTask task, WallTime now);
  void kill(const mesos::TaskId& id, std::optional<Duration> grace, WallTime now);
  // If the task's size is not known, it is taken to be the pod's.
  void note_pod(const mesos::TaskId& id, contract::CpuAndMemory pod_size);
  void add_update(const mesos::TaskId& id, const TaskUpdate& update);
  void acknowledge(const mesos::TaskId& id, const std::string& uuid);

 private:
  TaskStore(std::string directory, Random random)
      : directory_(std::move(directory)), random_(random) {}
  void load(const std::string& name);
  bool repair(const mesos::TaskId& id, contract::Placement placement, WallTime now);
  void save(const TaskRecord& record);

  std::string directory_;
  Records records_;
  StringMap damage_;
  Random random_;
  log::ThrottledWarning warning_{"saving tasks"};
};

}  // namespace minion::executor
