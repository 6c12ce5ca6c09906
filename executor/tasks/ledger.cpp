#include "executor/tasks/ledger.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/files.h"

namespace minion::executor {

Result<Ledger> Ledger::open(const std::string& root_dir) {
  Ledger ledger(root_dir + "/tasks");
  const auto names = make_directories(ledger.directory_, 0700).and_then([&] {
    return list_directory(ledger.directory_);
  });
  if (!names) return fail(names.error());
  for (const std::string& name : *names) {
    if (!name.ends_with(".json")) continue;
    const std::string path = ledger.directory_ + "/" + name;
    // Giving up would end the Mesos container, and the other tasks with it.
    if (auto record = read_file(path).and_then(decode_task_record)) {
      ledger.records_.emplace(record->task.id, *record);
    } else {
      log::error("cannot take back the task in {}: {}", path, record.error().message);
    }
  }
  return ledger;
}

void Ledger::launch(mesos::LaunchedTask task, WallTime now) {
  const mesos::TaskId id = task.id;
  const auto [entry, is_new] = records_.try_emplace(id, new_task_record(std::move(task), now));
  if (is_new) save(entry->second);
}

void Ledger::kill(const mesos::TaskId& id, std::optional<Duration> grace, WallTime now) {
  // Its launch may have been lost, and Mesos holds its resources until somebody ends it.
  TaskRecord& record = records_.try_emplace(id, new_task_record({id}, now)).first->second;
  record.killed = true;
  if (grace) record.kill_grace = std::min(*grace, record.kill_grace.value_or(*grace));
  save(record);
}

void Ledger::note_pod(const mesos::TaskId& id) {
  const auto entry = records_.find(id);
  if (entry != records_.end() && !std::exchange(entry->second.has_had_pod, true)) {
    save(entry->second);
  }
}

void Ledger::add_update(const mesos::TaskId& id, const TaskUpdate& update) {
  TaskRecord& record = records_.at(id);
  record.state = update.state;
  record.unacknowledged.push_back(
      {.task = id,
       .state = update.state,
       .message = update.message,
       .data = update.ending ? contract::encode_ending(*update.ending) : record.task.data,
       .uuid = random_.uuid_bytes()});
  save(record);
}

void Ledger::acknowledge(const mesos::TaskId& id, const std::string& uuid) {
  const auto entry = records_.find(id);
  if (entry == records_.end()) return;
  TaskRecord& record = entry->second;
  auto& updates = record.unacknowledged;
  const auto found = std::find_if(updates.begin(), updates.end(),
                                  [&](const auto& update) { return update.uuid == uuid; });
  if (found == updates.end()) return;
  // An earlier update, sent again, would set the task's state back.
  updates.erase(updates.begin(), found + 1);
  record.agent_has_update = true;
  if (!record.ended() || !updates.empty()) return save(record);
  if (const auto removed = remove_tree(path_of(id)); !removed) {
    trouble_.report(removed.error().message);
  }
  records_.erase(entry);
}

// An id may be longer than a file's name can be.
std::string Ledger::path_of(const mesos::TaskId& id) const {
  return fmt::format("{}/{}.json", directory_, sha256_hex(id.str()).substr(0, 32));
}

void Ledger::save(const TaskRecord& record) {
  if (const auto saved = replace_file(path_of(record.task.id), encode_task_record(record))) {
    trouble_.clear();
  } else {
    trouble_.report(fmt::format("cannot save a task: {}; make room on the agent's work directory",
                                saved.error().message));
  }
}

}  // namespace minion::executor
