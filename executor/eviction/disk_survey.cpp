#include "executor/eviction/disk_survey.h"

#include "common/base/background.h"
#include "common/base/within.h"
#include "executor/runtime/logs/pod_logs.h"

namespace minion::executor::eviction {
namespace {

constexpr Duration kLongestOverrun = 30s;

bool is_mounted_writable(const kube::PodSpec& pod, const kube::Volume& volume) {
  return std::any_of(pod.containers.begin(), pod.containers.end(), [&](const auto& container) {
    return std::any_of(container.mounts.begin(), container.mounts.end(), [&](const auto& mount) {
      return mount.name == volume.name && !mount.read_only;
    });
  });
}

}  // namespace

// A pod's volumes are ready once it has a container.
void DiskSurvey::sync() {
  const std::map<kube::Uid, PodPointer> pods = evictor_.killable();
  std::erase_if(host_paths_, [&](const auto& entry) { return !pods.contains(entry.first); });
  std::erase_if(latest_,
                [&](const auto& entry) { return evictor_.pods().find(entry.first) == nullptr; });
  for (const auto& [uid, pod] : pods) {
    if (host_paths_.contains(uid) || evictor_.node().runtime.observed().of(uid).empty()) continue;
    host_paths_[uid].finding = Job(evictor_.node().loop, find_host_paths(pod));
  }
}

Task<> DiskSurvey::find_host_paths(PodPointer pod) {
  const NodeContext& node = evictor_.node();
  for (const kube::Volume& volume : pod->spec.volumes) {
    if (!is_mounted_writable(pod->spec, volume)) continue;
    std::string path;
    if (const auto* host = std::get_if<kube::HostPathVolume>(&volume.source)) path = host->path;
    const auto* claim = std::get_if<kube::ClaimVolume>(&volume.source);
    if (claim != nullptr && !claim->read_only && node.api != nullptr) {
      const auto claimed = co_await node.api->inputs.find_claimed_volume(pod, *claim);
      if (claimed) path = claimed->host_path();
    }
    if (path.empty()) continue;
    auto identifying = compute_in_background<std::optional<FileSystemIdentity>>(
        node.loop, [gauges = evictor_.shared_gauges(), path] { return gauges->identify(path); });
    const auto identity = co_await identifying;
    if (!identity || !*identity) continue;
    // A claim that has a whole file system to itself may fill it, since that harms nobody else.
    const FileSystemIdentity& found = **identity;
    if (!found.is_local || found.path != path || (claim != nullptr && found.is_whole)) continue;
    host_paths_.at(pod->meta.uid).found.push_back(found);
    on_found_();
  }
}

std::map<dev_t, std::string> DiskSurvey::volume_file_systems() const {
  std::map<dev_t, std::string> paths;
  for (const auto& [pod, of_pod] : host_paths_) {
    for (const FileSystemIdentity& each : of_pod.found) paths.emplace(each.device, each.path);
  }
  return paths;
}

PodDiskUsage DiskSurvey::places_of(const kube::Uid& pod, Purpose purpose) const {
  using Kind = Place::Kind;
  const NodeContext& node = evictor_.node();
  const std::string directory = node.instance.disk_dir() + "/" + pod.str();
  PodDiskUsage usage{.places = {{Kind::kPodDir, "", directory}}};
  if (const PodWorker* worker = evictor_.pods().find(pod)) {
    for (const kube::Volume& volume : worker->desired().pod->spec.volumes) {
      const auto* empty = std::get_if<kube::EmptyDirVolume>(&volume.source);
      if (empty == nullptr || empty->in_memory) continue;
      usage.places.push_back({Kind::kEmptyDir, volume.name, directory + "/volumes/" + volume.name});
    }
  }
  for (const Container& container : node.runtime.observed().of(pod)) {
    if (container.identity.is_sandbox()) continue;
    const std::string& name = container.identity.name;
    const bool running = container.state == Container::State::kRunning;
    const ContainerFiles files = node.runtime.storage().files_of(container.id);
    usage.places.push_back({Kind::kLayer, name, files.writable_layer, running, layers_device_});
    for (const std::string& path : files.image_volumes) {
      usage.places.push_back({Kind::kLayer, name, path, running});
    }
    if (!files.log.empty()) usage.places.push_back({Kind::kLog, name, files.log, running});
  }
  if (purpose == Purpose::kLimits) return usage;

  // A limit counts a log once, as on a kubelet, but an eviction frees both of its copies.
  const std::vector<Container>& containers = node.runtime.observed().of(pod);
  if (const PodLogOptions& logs = node.options.runtime.logs;
      !logs.dir.empty() && !containers.empty()) {
    usage.places.push_back({Kind::kLog, "", pod_logs_dir_of(logs, containers.front().identity)});
  }

  for (const auto& [name, cgroup] : evictor_.cgroups_of(pod)) {
    const std::vector<pid_t> processes = evictor_.gauges().processes(cgroup);
    usage.processes.insert(usage.processes.end(), processes.begin(), processes.end());
  }
  if (const auto paths = host_paths_.find(pod);
      purpose == Purpose::kGrowth && paths != host_paths_.end()) {
    for (const FileSystemIdentity& each : paths->second.found) {
      usage.places.push_back(
          {.kind = Kind::kHostPath, .path = each.path, .counts_writes = each.counts_writes});
    }
  }
  return usage;
}

// For a running container whose layer is in no directory that can be walked.
Task<> DiskSurvey::ask_runtime(kube::Uid pod, PodDiskUsage& usage) {
  Runtime& runtime = evictor_.node().runtime;
  for (Place& place : usage.places) {
    if (!place.path.empty() || !place.running) continue;
    ContainerId id;
    for (const Container& each : runtime.observed().of(pod)) {
      if (each.identity.name == place.name && each.state == Container::State::kRunning)
        id = each.id;
    }
    if (id.empty()) continue;
    const auto size = co_await runtime.storage().measure_writable_layer(id);
    place.bytes = size.value_or(Bytes()).count;
  }
}

Task<DiskUsage> DiskSurvey::measure(std::vector<kube::Uid> pods, Purpose purpose,
                                    Duration allowed) {
  Loop& loop = evictor_.node().loop;
  const WallTime began = loop.wall_time();
  DiskUsage usage;
  for (const kube::Uid& pod : pods) usage[pod] = places_of(pod, purpose);
  for (auto& [pod, of_pod] : usage) {
    if (purpose != Purpose::kGrowth) co_await ask_runtime(pod, of_pod);
    for (Place& place : of_pod.places) {
      if (purpose == Purpose::kGrowth && place.path.empty()) place.extent = Place::Extent::kPart;
    }
  }
  auto measuring = compute_in_background<DiskUsage>(
      loop, [usage = std::move(usage), layers = layers_device_, allowed] {
        return measure_disk_usage(usage, layers, allowed);
      });
  auto waiting = within(loop, allowed + kLongestOverrun, std::move(measuring));
  auto measured = co_await waiting;
  if (!measured || !*measured) co_return DiskUsage();
  if (purpose == Purpose::kLimits) remember(**measured, began);
  co_return std::move(**measured);
}

void DiskSurvey::remember(const DiskUsage& usage, WallTime at) {
  for (const auto& [pod, of_pod] : usage) {
    Measurement& kept = latest_[pod] = {at, of_pod.places};
    for (Place& place : kept.places) std::string().swap(place.path);
  }
}

const Measurement* DiskSurvey::latest(const kube::Uid& pod) const {
  const auto found = latest_.find(pod);
  return found != latest_.end() ? &found->second : nullptr;
}

Task<std::map<kube::Uid, std::int64_t>> DiskSurvey::count_new_files(std::string path,
                                                                    Duration allowed) {
  auto listening = compute_in_background<FileCreations>(
      evictor_.node().loop, [gauges = evictor_.shared_gauges(), path, allowed] {
        return gauges->file_creations(path, allowed);
      });
  const Result<FileCreations> by_cgroup = co_await listening;
  std::map<kube::Uid, std::int64_t> by_pod;
  if (!by_cgroup) {
    creations_problem_.report(by_cgroup.error().message +
                              "; for want of inodes, pods are evicted only in the usual order");
    co_return by_pod;
  }
  creations_problem_.clear();
  std::map<std::string, kube::Uid> owners;
  for (const auto& [pod, manifest] : evictor_.killable()) {
    for (const auto& [name, cgroup] : evictor_.cgroups_of(pod)) owners[cgroup] = pod;
  }
  owners.erase("");
  for (const auto& [cgroup, count] : *by_cgroup) by_pod[owners[cgroup]] += count;
  co_return by_pod;
}

}  // namespace minion::executor::eviction
