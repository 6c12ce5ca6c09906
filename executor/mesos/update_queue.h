// Which of the ledger's updates the agent is sent next. No I/O.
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

  // What these two give counts as sent. The second also drops what has no hope of an answer.
  Unacknowledged take_all(TimePoint now);
  std::optional<mesos::TaskStatus> take_next(TimePoint now);

  void put_back(const mesos::TaskStatus& update) { sent_at_.erase(update.uuid); }
  void settle(const mesos::TaskId& task, const std::string& uuid);

  bool awaits_answers() const { return !sent_at_.empty(); }

 private:
  TaskStore& task_store_;
  std::map<std::string, TimePoint> sent_at_;  // By uuid.
};

}  // namespace minion::executor
