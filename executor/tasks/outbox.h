// Which of the ledger's updates the agent is sent next. No I/O.
#pragma once

#include "executor/tasks/ledger.h"

namespace minion::executor {

class Outbox {
 public:
  // For how long the agent may take to acknowledge an update.
  static constexpr Duration kPatience = 30s;

  // What a subscription must carry, since the agent may have lost it.
  struct Unacknowledged {
    std::vector<mesos::LaunchedTask> tasks;
    std::vector<mesos::TaskStatus> updates;
  };

  explicit Outbox(Ledger& ledger) : ledger_(ledger) {}

  // What these two give counts as sent. The second also drops what has no hope of an answer.
  Unacknowledged take_all(TimePoint now);
  std::optional<mesos::TaskStatus> take_next(TimePoint now);

  void put_back(const mesos::TaskStatus& update) { sent_at_.erase(update.uuid); }
  void settle(const mesos::TaskId& task, const std::string& uuid);

  bool awaits_answers() const { return !sent_at_.empty(); }

 private:
  Ledger& ledger_;
  std::map<std::string, TimePoint> sent_at_;  // By uuid.
};

}  // namespace minion::executor
