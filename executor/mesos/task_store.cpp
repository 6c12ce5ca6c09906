#include "executor/mesos/task_store.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/files.h"
#include "common/base/strings.h"
#include "common/contract/extension.h"
#include "common/contract/names.h"
#include "common/contract/task_size.h"

namespace minion::executor {
namespace {

constexpr std::string_view kRecordSuffix = ".json";

// An id may be longer than a file's name can be. That of an extension task is short, and no pod
// could tell it if the record were damaged.
std::string record_name(const mesos::TaskId& id) {
  return (contract::extension_of_task(id) ? id.str() : sha256_hex(id.str()).substr(0, 32)) +
         std::string(kRecordSuffix);
}

std::vector<kube::ContainerPort> annotated_ports(const kube::Pod& pod) {
  std::vector<kube::ContainerPort> ports;
  for (const kube::Container& container : pod.spec.containers) {
    if (container.role == kube::Container::Role::kInit) continue;
    for (kube::ContainerPort port : container.ports) {
      const auto given = parse_integer(pod.meta.annotation(contract::port_annotation(port)));
      if (port.host_port == 0 && given && *given > 0 && *given <= 65535) {
        port.host_port = static_cast<int>(*given);
      }
      if (port.host_port != 0) ports.push_back(std::move(port));
    }
  }
  return ports;
}

}  // namespace

Result<TaskStore> TaskStore::open(const std::string& root_dir, Random random) {
  TaskStore store(root_dir + kDirectory + "/", random);
  const auto names = make_directories(root_dir + kDirectory, 0700).and_then([&] {
    return list_directory(store.directory_);
  });
  if (!names) return fail(names.error());
  for (const std::string& name : *names) {
    if (name.ends_with(kRecordSuffix)) store.load(name);
  }
  return store;
}

void TaskStore::load(const std::string& name) {
  const auto record = decode_task_record(read_file(directory_ + name).value_or(""));
  if (record && record_name(record->task.id) == name) {
    records_.emplace(record->task.id, *record);
    return;
  }
  // The task may have ended already, so only another end is safe to report.
  const mesos::TaskId named(name.substr(0, name.size() - kRecordSuffix.size()));
  if (contract::extension_of_task(named)) {
    log::error("{}{} is damaged; the task is given back, and asked for again", directory_, name);
    return kill(named, std::nullopt, WallTime());
  }
  // To exit over this would end the Mesos container, and the other tasks with it.
  damage_[name] = record ? "it is of another task" : record.error().message;
  log::error("{}{} is damaged ({}); the task will be taken back from its pod's annotations",
             directory_, name, damage_[name]);
}

bool TaskStore::repair(const kube::Pod& pod, const contract::Defaults& defaults, WallTime now) {
  return repair(mesos::TaskId(pod.meta.annotation(contract::kTaskIdAnnotation)),
                {.pod_uid = pod.meta.uid,
                 .pod_namespace = pod.meta.ns,
                 .pod_name = pod.meta.name,
                 .node_name = pod.spec.node_name,
                 .node_ip = pod.status.host_ip,
                 .ports = annotated_ports(pod),
                 .defaults = defaults},
                now);
}

// The pod may be running, so the new record says that the task has had it. The task then does not
// end before the pod is known to have settled.
bool TaskStore::repair(const mesos::TaskId& id, contract::Placement placement, WallTime now) {
  if (damage_.erase(record_name(id)) == 0) return false;
  const std::string data = contract::encode_placement(placement);
  const auto [cpu, memory] = contract::size_in_task_id(id);
  const mesos::Amounts size{cpu.value_or(Millicpu()), memory.value_or(Bytes())};
  save(records_[id] = {.task = {.id = id, .data = data, .resources = size},
                       .placement = std::move(placement),
                       .received = now,
                       .state = mesos::TaskState::kStarting,
                       .has_had_pod = true,
                       .agent_has_update = true});
  return true;
}

void TaskStore::launch(mesos::LaunchedTask task, WallTime now) {
  const mesos::TaskId id = task.id;
  const auto [entry, is_new] = records_.try_emplace(id, new_task_record(std::move(task), now));
  if (is_new) save(entry->second);
}

void TaskStore::kill(const mesos::TaskId& id, std::optional<Duration> grace, WallTime now) {
  if (const auto pod = contract::pod_of_task(id)) repair(id, {.pod_uid = *pod}, now);
  // The task may be unknown because its launch was lost. Mesos holds its resources until an update
  // ends it, so it gets a record.
  TaskRecord& record = records_.try_emplace(id, new_task_record({id}, now)).first->second;
  record.killed = true;
  if (grace) record.kill_grace = std::min(*grace, record.kill_grace.value_or(*grace));
  save(record);
}

void TaskStore::note_pod(const mesos::TaskId& id, contract::CpuAndMemory pod_size) {
  const auto entry = records_.find(id);
  if (entry == records_.end()) return;
  TaskRecord& record = entry->second;
  if (record.has_had_pod && record.has_size()) return;
  record.has_had_pod = true;
  if (!record.has_size()) record.task.resources = {pod_size.cpu, pod_size.memory};
  save(record);
}

void TaskStore::add_update(const mesos::TaskId& id, const TaskUpdate& update) {
  TaskRecord& record = records_.at(id);
  record.state = update.state;
  record.unacknowledged.push_back(
      {.task = id,
       .state = update.state,
       .message = update.message,
       .data = update.ending ? contract::encode_end_reason(*update.ending) : record.task.data,
       .uuid = random_.uuid_bytes()});
  save(record);
}

void TaskStore::acknowledge(const mesos::TaskId& id, const std::string& uuid) {
  const auto entry = records_.find(id);
  if (entry == records_.end()) return;
  TaskRecord& record = entry->second;
  auto& updates = record.unacknowledged;
  const auto found = std::find_if(updates.begin(), updates.end(),
                                  [&](const auto& update) { return update.uuid == uuid; });
  if (found == updates.end()) return;
  // Earlier updates go too, since one that was sent again would set the task's state back.
  updates.erase(updates.begin(), found + 1);
  record.agent_has_update = true;
  if (!record.ended() || !updates.empty()) return save(record);
  if (const auto removed = remove_tree(directory_ + record_name(id)); !removed) {
    warning_.report(removed.error().message);
  }
  records_.erase(entry);
}

void TaskStore::save(const TaskRecord& record) {
  const auto saved =
      replace_file(directory_ + record_name(record.task.id), encode_task_record(record));
  if (saved) {
    warning_.clear();
  } else {
    warning_.report(fmt::format("cannot save a task: {}; make room on the agent's work directory",
                                saved.error().message));
  }
}

}  // namespace minion::executor
