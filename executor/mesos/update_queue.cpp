#include "executor/mesos/update_queue.h"

namespace minion::executor {

UpdateQueue::Unacknowledged UpdateQueue::take_all(TimePoint now) {
  Unacknowledged all;
  sent_at_.clear();
  for (const auto& [id, record] : task_store_.records()) {
    if (!record.agent_has_update) all.tasks.push_back(record.task);
    for (const mesos::TaskStatus& update : record.unacknowledged) {
      all.updates.push_back(update);
      sent_at_[update.uuid] = now;
    }
  }
  return all;
}

std::optional<mesos::TaskStatus> UpdateQueue::take_next(TimePoint now) {
  std::optional<mesos::TaskStatus> next;
  std::vector<mesos::TaskStatus> abandoned;
  for (const auto& [id, record] : task_store_.records()) {
    for (const mesos::TaskStatus& update : record.unacknowledged) {
      const auto sent = sent_at_.find(update.uuid);
      if (sent != sent_at_.end() && now < sent->second + kAcknowledgementTimeout) continue;
      // The agent never acknowledges an update for a task that it has already finished with.
      if (sent != sent_at_.end() && record.ended()) {
        abandoned.push_back(update);
      } else if (!next) {
        next = update;
      }
    }
  }
  for (const mesos::TaskStatus& update : abandoned) settle(update.task, update.uuid);
  if (next) sent_at_[next->uuid] = now;
  return next;
}

void UpdateQueue::settle(const mesos::TaskId& task, const std::string& uuid) {
  sent_at_.erase(uuid);
  task_store_.acknowledge(task, uuid);
}

}  // namespace minion::executor
