#include "executor/pods/journal.h"

#include <algorithm>

#include "common/base/files.h"

namespace minion::executor {
namespace {

constexpr int kJournalVersion = 1;
constexpr const char* kJournalFile = "/journal.json";

Json encode_amounts(const kube::ResourceList& list) {
  Json json = Json::object();
  if (list.cpu) json.set("millicpu", list.cpu->count);
  if (list.memory) json.set("bytes", list.memory->count);
  return json;
}

kube::ResourceList decode_amounts(JsonView json) {
  kube::ResourceList list;
  if (json["millicpu"]) list.cpu = Millicpu(json["millicpu"].integer());
  if (json["bytes"]) list.memory = Bytes(json["bytes"].integer());
  return list;
}

bool same_amounts(const kube::ResourceList& a, const kube::ResourceList& b) {
  return a.cpu == b.cpu && a.memory == b.memory;
}

void copy_amounts(const kube::ResourceList& from, kube::ResourceList& to) {
  to.cpu = from.cpu;
  to.memory = from.memory;
}

}  // namespace

Journal::Journal(std::string directory) : directory_(std::move(directory)) {
  const auto text = read_file(directory_ + kJournalFile);
  if (!text) return;
  const Json json = Json::parse(*text).value_or(Json());
  if (json["version"].integer() != kJournalVersion) {
    log::error("{}{} is damaged; the pod's hooks and probes start over", directory_, kJournalFile);
    return;
  }
  for (const auto& [id, entry] : json["health"].members()) {
    probe_results_[ContainerId(std::string(id))] = {
        entry["postStarted"].boolean(), entry["startedUp"].boolean(), entry["ready"].boolean(),
        entry["preStopped"].boolean(), entry["failed"].string()};
  }
  for (const auto& [name, entry] : json["resources"].members()) {
    sizes_[std::string(name)] = {decode_amounts(entry["requests"]),
                                 decode_amounts(entry["limits"])};
  }
}

ProbeResults Journal::probe_results(const ContainerId& id) const {
  const auto found = probe_results_.find(id);
  return found != probe_results_.end() ? found->second : ProbeResults();
}

void Journal::set_probe_results(const ContainerId& id, const ProbeResults& probe_results) {
  if (std::exchange(probe_results_[id], probe_results) != probe_results) save();
}

void Journal::mark_failed(const ContainerId& id, std::string_view check) {
  ProbeResults results = probe_results(id);
  results.failed = check;
  set_probe_results(id, results);
}

void Journal::forget_all_but(const std::vector<Container>& containers) {
  std::erase_if(probe_results_, [&](const auto& entry) {
    return std::none_of(containers.begin(), containers.end(),
                        [&](const Container& container) { return container.id == entry.first; });
  });
}

void Journal::allocate(const kube::PodSpec& pod) {
  for (const kube::Container& container : pod.containers) {
    sizes_[container.name] = {container.requests, container.limits};
  }
  save();
}

std::shared_ptr<const kube::Pod> Journal::with_allocated_resources(const kube::Pod& pod) const {
  std::shared_ptr<kube::Pod> restored;
  for (std::size_t i = 0; i < pod.spec.containers.size(); ++i) {
    const kube::Container& asked = pod.spec.containers[i];
    const auto admitted = sizes_.find(asked.name);
    if (admitted == sizes_.end()) continue;
    const auto& [requests, limits] = admitted->second;
    if (same_amounts(asked.requests, requests) && same_amounts(asked.limits, limits)) continue;
    if (!restored) restored = std::make_shared<kube::Pod>(pod);
    copy_amounts(requests, restored->spec.containers[i].requests);
    copy_amounts(limits, restored->spec.containers[i].limits);
  }
  return restored;
}

void Journal::save() {
  Json probe_results = Json::object();
  for (const auto& [id, entry] : probe_results_) {
    probe_results.set(id.str(), Json::object({{"postStarted", entry.post_started},
                                              {"startedUp", entry.started_up},
                                              {"ready", entry.ready},
                                              {"preStopped", entry.pre_stopped},
                                              {"failed", entry.failed}}));
  }
  Json resources = Json::object();
  for (const auto& [name, sizes] : sizes_) {
    resources.set(name, Json::object({{"requests", encode_amounts(sizes.requests)},
                                      {"limits", encode_amounts(sizes.limits)}}));
  }
  const Json json = Json::object(
      {{"version", kJournalVersion}, {"health", probe_results}, {"resources", resources}});
  const auto saved = make_directories(directory_, 0700).and_then([&] {
    return replace_file(directory_ + kJournalFile, json.dump());
  });
  saved ? warning_.clear() : warning_.report(saved.error().message);
}

}  // namespace minion::executor
