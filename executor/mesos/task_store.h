// The executor's tasks. Each change is on disk, in ROOT/tasks, before the call that makes it ends.
#pragma once

#include <functional>
#include <map>

#include "common/base/log.h"
#include "common/kube/pod.h"
#include "executor/mesos/next_update.h"

namespace minion::executor {

class TaskStore {
 public:
  using Records = std::map<mesos::TaskId, TaskRecord>;

  static constexpr const char* kDirectory = "/tasks";  // In the root directory.

  // Where the records are kept, each as a text under a name.
  struct Shelf {
    std::function<Result<>(const std::string& name, const std::string& text)> put;
    std::function<Result<>(const std::string& name)> remove;
  };

  // Each takes over what an earlier executor left there.
  static Result<TaskStore> open(const std::string& root_dir);
  TaskStore(Shelf shelf, const StringMap& stored, Random random);

  // A task stays until the agent has acknowledged its end.
  const Records& records() const { return records_; }

  // Set when the latest change could not be saved. It holds in memory all the same.
  const std::string& problem() const { return trouble_.problem(); }

  // What is wrong with each record that could not be read, by its name.
  const StringMap& damage() const { return damage_; }
  // A damaged record may be that of a task which still lives.
  bool is_surely_empty() const { return records_.empty() && damage_.empty(); }
  // If the record of the task that this pod names is among those, makes it anew and says so.
  bool repair(const kube::Pod& pod, contract::CpuAndMemory default_limits, WallTime now);

  void launch(mesos::LaunchedTask task, WallTime now);
  void kill(const mesos::TaskId& id, std::optional<Duration> grace, WallTime now);
  void note_pod(const mesos::TaskId& id);
  void add_update(const mesos::TaskId& id, const TaskUpdate& update);
  void acknowledge(const mesos::TaskId& id, const std::string& uuid);

 private:
  bool repair(const mesos::TaskId& id, contract::Placement placement, WallTime now);
  void save(const TaskRecord& record);

  Shelf shelf_;
  Records records_;
  StringMap damage_;
  Random random_;
  log::Trouble trouble_{"saving tasks"};
};

}  // namespace minion::executor
