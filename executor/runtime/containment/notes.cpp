#include "executor/runtime/containment/notes.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/log.h"

namespace minion::executor {
namespace {

Json encode_limits(const std::optional<ContainerLimits>& limits) {
  if (!limits) return {};
  Json json = Json::object({{"requestMillicpu", limits->cpu_request.count}});
  if (limits->cpu) json.set("limitMillicpu", limits->cpu->count);
  if (limits->memory) json.set("limitBytes", limits->memory->count);
  return json;
}

std::optional<ContainerLimits> decode_limits(JsonView json) {
  if (!json) return std::nullopt;
  ContainerLimits limits{.cpu_request = Millicpu(json["requestMillicpu"].integer())};
  if (const auto count = json["limitMillicpu"].optional_integer()) limits.cpu = Millicpu(*count);
  if (const auto count = json["limitBytes"].optional_integer()) limits.memory = Bytes(*count);
  return limits;
}

}  // namespace

Notes::Notes(std::string directory) : directory_(std::move(directory)) {
  for (const auto& name : list_directory(directory_).value_or(std::vector<std::string>())) {
    const Json json = read_file(directory_ + "/" + name).and_then(Json::parse).value_or(Json());
    // A file that cannot be read counts as an empty note, so it is removed with its container.
    Note& note = notes_[ContainerId(name)];
    if (json["version"].integer() != 1) {
      if (!name.starts_with('.'))
        log::error("{}/{} is damaged, and is passed over", directory_, name);
      continue;
    }
    note = {json["cgroup"].string(),       json["sawOom"].boolean(),   json["error"].string(),
            decode_limits(json["limits"]), json["cgroupId"].integer(), json["podCgroup"].string()};
  }
}

Note Notes::get(const ContainerId& id) const {
  const auto found = notes_.find(id);
  return found == notes_.end() ? Note() : found->second;
}

std::vector<ContainerId> Notes::ids() const {
  std::vector<ContainerId> ids;
  for (const auto& [id, note] : notes_) ids.push_back(id);
  return ids;
}

std::ptrdiff_t Notes::count_in_pod(const std::string& pod_cgroup) const {
  return std::ranges::count_if(
      notes_, [&](const auto& entry) { return entry.second.pod_cgroup == pod_cgroup; });
}

void Notes::put(const ContainerId& id, const Note& note) {
  if (std::exchange(notes_[id], note) == note) return;
  Json json = Json::object({{"version", 1},
                            {"cgroup", note.cgroup},
                            {"sawOom", note.saw_oom},
                            {"error", note.error},
                            {"cgroupId", note.cgroup_id},
                            {"podCgroup", note.pod_cgroup}});
  json.set_unless_empty("limits", encode_limits(note.limits));
  auto written = make_directories(directory_, 0700);
  if (written) written = replace_file(directory_ + "/" + id.str(), json.dump());
  if (!written) log::warning("{}", written.error().message);
}

void Notes::erase(const ContainerId& id) {
  if (notes_.erase(id) > 0) unlink((directory_ + "/" + id.str()).c_str());
}

}  // namespace minion::executor
