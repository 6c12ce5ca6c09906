// The executor's tasks. Each change is on disk, in ROOT/tasks, before the call that makes it ends.
#pragma once

#include <map>

#include "common/base/log.h"
#include "executor/tasks/next_update.h"

namespace minion::executor {

class Ledger {
 public:
  using Records = std::map<mesos::TaskId, TaskRecord>;

  // Takes over what an earlier executor left there.
  static Result<Ledger> open(const std::string& root_dir);

  // A task stays until the agent has acknowledged its end.
  const Records& records() const { return records_; }

  // Set when the latest change could not be saved. It holds in memory all the same.
  const std::string& problem() const { return trouble_.problem(); }

  void launch(mesos::LaunchedTask task, WallTime now);
  void kill(const mesos::TaskId& id, std::optional<Duration> grace, WallTime now);
  void note_pod(const mesos::TaskId& id);
  void add_update(const mesos::TaskId& id, const TaskUpdate& update);
  void acknowledge(const mesos::TaskId& id, const std::string& uuid);

 private:
  explicit Ledger(std::string directory) : directory_(std::move(directory)) {}
  std::string path_of(const mesos::TaskId& id) const;
  void save(const TaskRecord& record);

  std::string directory_;
  Records records_;
  Random random_ = Random::from_entropy();
  log::Trouble trouble_{"saving tasks"};
};

}  // namespace minion::executor
