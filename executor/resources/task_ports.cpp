#include "executor/resources/task_ports.h"

#include "common/base/files.h"

namespace minion::executor {
namespace {

constexpr int kSharedPortsVersion = 1;

// A record that was made anew for a damaged one does not say. Its task is taken to hold them all.
contract::Ports ports_launched_without(const TaskRecord& record) {
  contract::Ports ports;
  if (record.state != mesos::TaskState::kStaging) return ports;
  for (const kube::ContainerPort& port : record.placement->ports) {
    if (!record.task.resources.ports.contains(port.host_port)) ports.insert(port.host_port);
  }
  return ports;
}

}  // namespace

TaskPorts::TaskPorts(const std::string& root_dir, const TaskStore::Records& records)
    : path_(root_dir + "/shared-ports.json") {
  const Json stored = Json::parse(read_file(path_).value_or("null")).value_or(Json());
  const bool readable = stored["version"].integer() == kSharedPortsVersion;
  const JsonView tasks = readable ? stored["tasks"] : JsonView();
  for (const auto& entry : records) {
    contract::Ports& ports = not_held_[entry.first];
    for (const JsonView port : tasks[entry.first.str()].items()) {
      ports.insert(static_cast<int>(port.integer()));
    }
  }
}

void TaskPorts::update(const TaskStore::Records& records) {
  std::erase_if(not_held_, [&](const auto& entry) { return !records.contains(entry.first); });
  used_.clear();
  held_.clear();
  for (const auto& [id, record] : records) {
    if (record.ended() || !record.placement) continue;
    const auto [entry, is_new] = not_held_.try_emplace(id);
    if (is_new) entry->second = ports_launched_without(record);
    if (is_new && !entry->second.empty()) saved_ = false;
    for (const kube::ContainerPort& port : record.placement->ports) {
      used_.insert(port.host_port);
      if (!entry->second.contains(port.host_port)) held_.insert(port.host_port);
    }
  }
  if (!saved_) save();
}

void TaskPorts::save() {
  Json tasks = Json::object();
  for (const auto& [id, ports] : not_held_) {
    tasks.set_unless_empty(id.str(), Json::array_of(ports, [](int port) { return Json(port); }));
  }
  const Json content = Json::object({{"version", kSharedPortsVersion}, {"tasks", tasks}});
  const Result<> written = replace_file(path_, content.dump());
  saved_ = written.has_value();
  written ? saving_.clear() : saving_.report(written.error().message);
}

}  // namespace minion::executor
