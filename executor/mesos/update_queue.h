// Chooses which of the task store's updates is sent to the agent next. No I/O.
#pragma once

#include "executor/mesos/task_store.h"

namespace minion::executor {

class UpdateQueue {
 public:
  // For how long the agent may take to acknowledge an update.
  static constexpr Duration kAcknowledgementTimeout = 30s;

  // What a subscription must carry, since the agent may have lost it.
  struct Unacknowledged {
    std::vector<mesos::LaunchedTask> tasks;
    std::vector<mesos::TaskStatus> updates;
  };

  explicit UpdateQueue(TaskStore& task_store) : task_store_(task_store) {}

  // What these two return counts as sent. The second also drops the overdue updates of tasks that
  // have ended, which the agent will never acknowledge.
  Unacknowledged take_all(TimePoint now);
  std::optional<mesos::TaskStatus> take_next(TimePoint now);

  // For an update that could not be sent.
  void put_back(const mesos::TaskStatus& update) { sent_at_.erase(update.uuid); }
  // For an update that the agent has acknowledged, or has refused for good.
  void settle(const mesos::TaskId& task, const std::string& uuid);

  bool awaits_answers() const { return !sent_at_.empty(); }

 private:
  TaskStore& task_store_;
  std::map<std::string, TimePoint> sent_at_;  // By uuid.
};

}  // namespace minion::executor
