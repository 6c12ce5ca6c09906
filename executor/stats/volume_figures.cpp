#include "executor/stats/volume_figures.h"

#include "common/base/background.h"
#include "executor/instance/host_mounts.h"
#include "executor/stats/disk_figures.h"

namespace minion::executor::stats {
namespace {

// A projected volume has a few small files, as a rule.
constexpr Duration kLongestProjectedWalk = 200ms;

constexpr Duration kLongestAgeOfLateFigures = 5min;

Task<Result<std::optional<FsStats>>> as_fs_stats(const Loop& loop,
                                                 Task<Result<Mounter::Usage>> asking) {
  const Result<Mounter::Usage> usage = co_await asking;
  if (!usage) co_return fail(usage.error());
  if (!*usage) co_return std::nullopt;
  const auto& [bytes, inodes] = **usage;
  co_return FsStats{.at = loop.wall_time(),
                    .capacity = Bytes(bytes.total),
                    .available = Bytes(bytes.available),
                    .used = Bytes(bytes.used),
                    .inodes = inodes.total,
                    .inodes_free = inodes.available,
                    .inodes_used = inodes.used};
}

// A volume that the node itself has made.
struct OwnVolume {
  std::size_t pod = 0;  // Its place in NodeStats::pods.
  std::string name;
  std::string path;
  bool is_tmpfs = false;
  std::optional<FsStats> fs;
};

void read_projected(const eviction::HostGauges& gauges, std::vector<OwnVolume>& volumes) {
  eviction::PodDiskUsage all;
  for (const OwnVolume& each : volumes) {
    all.places.push_back({eviction::Place::Kind::kEmptyDir, "", each.is_tmpfs ? "" : each.path});
  }
  const eviction::DiskUsage measured =
      eviction::measure_disk_usage({{kube::Uid(), std::move(all)}}, 0, kLongestProjectedWalk);
  for (std::size_t i = 0; i < volumes.size(); ++i) {
    const eviction::Place& place = measured.begin()->second.places[i];
    std::optional<FsStats>& fs = volumes[i].fs;
    if (!place.path.empty()) fs = read_file_system(gauges, place.path);
    if (!fs) continue;
    fs->used = Bytes(place.bytes);
    fs->inodes_used = place.inodes;
  }
}

// A tmpfs is mounted where the runtime can see it, and the executor may not.
void read_tmpfs(const eviction::HostGauges& gauges, const std::string& runtime_socket,
                std::vector<OwnVolume>& volumes) {
  if (std::ranges::none_of(volumes, &OwnVolume::is_tmpfs)) return;
  const Result<> read = in_runtime_namespace(runtime_socket, [&] {
    for (OwnVolume& each : volumes) {
      if (each.is_tmpfs) each.fs = read_file_system(gauges, each.path);
    }
    return Result<>();
  });
  if (!read) log::debug("measuring emptyDirs in memory: {}", read.error().message);
}

}  // namespace

Task<> VolumeFigures::add_to(NodeStats& node) {
  co_await add_own_volumes(node);
  const std::vector<UsedVolume> volumes = co_await read_external_volumes();
  for (PodStats& each : node.pods) {
    for (const UsedVolume& volume : volumes) {
      if (volume.pod.uid == each.pod.uid) each.volumes.push_back(volume.stats);
    }
  }
}

Task<> VolumeFigures::add_own_volumes(NodeStats& node) {
  std::vector<OwnVolume> volumes;
  for (std::size_t i = 0; i < node.pods.size(); ++i) {
    const PodWorker* worker = pods_.find(node.pods[i].pod.uid);
    if (worker == nullptr) continue;
    for (const kube::Volume& volume : worker->desired().pod->spec.volumes) {
      const auto* empty = std::get_if<kube::EmptyDirVolume>(&volume.source);
      const bool is_tmpfs = empty != nullptr && empty->in_memory;
      if (!is_tmpfs && !std::holds_alternative<kube::ProjectedVolume>(volume.source)) continue;
      volumes.push_back({i, volume.name, worker->volumes().path_of(volume), is_tmpfs});
    }
  }
  auto reading = compute_in_background<std::vector<OwnVolume>>(
      pods_.node().loop, [gauges = gauges_, socket = pods_.node().runtime.socket(),
                          all = std::move(volumes)]() mutable {
        read_projected(*gauges, all);
        read_tmpfs(*gauges, socket, all);
        return std::move(all);
      });
  const auto read = co_await reading;
  if (!read) co_return;
  for (const OwnVolume& each : *read) {
    if (each.fs) node.pods[each.pod].volumes.push_back({.name = each.name, .fs = *each.fs});
  }
}

Task<ClaimStats> VolumeFigures::read_claims() {
  const std::vector<UsedVolume> volumes = co_await read_external_volumes();
  ClaimStats claims;
  for (const auto& [pod, stats] : volumes) {
    if (!stats.claim.empty()) claims[{pod.ns, stats.claim}] = stats.fs;
  }
  co_return claims;
}

// All are read at once, so that those which do not answer delay a request only once.
Task<std::vector<VolumeFigures::UsedVolume>> VolumeFigures::read_external_volumes() {
  const NodeContext& node = pods_.node();
  std::multimap<std::string, UsedVolume> wanted;  // Pods that share a claim share its reading.
  for (const auto& [uid, worker] : pods_.workers()) {
    // A pod's volumes are ready once it has a sandbox.
    if (kube::is_terminal(worker.status().phase) || node.runtime.observed().of(uid).empty())
      continue;
    const kube::Pod& pod = *worker.desired().pod;
    for (const kube::Volume& volume : pod.spec.volumes) {
      const ExternalVolumes::Found* found = worker.volumes().external().find(volume.name);
      if (found == nullptr || (found->host_path && (!found->is_local || found->is_block))) continue;
      const bool is_shared = !found->claim.empty() && !found->is_local;
      const std::string key = is_shared ? found->mount_name : found->path;
      begin_reading(uid, *found, key);
      wanted.emplace(key,
                     UsedVolume{{pod.meta.ns, pod.meta.name, uid}, {volume.name, found->claim}});
    }
  }
  std::erase_if(readings_, [&](const auto& entry) {
    return !wanted.contains(entry.first) && !entry.second.job.running();
  });
  const TimePoint deadline = node.loop.now() + SlowMeasurement::kPatience;
  const auto is_awaited = [&](const auto& entry) {
    return entry.second.job.running() &&
           node.loop.now() < entry.second.began + SlowMeasurement::kPatience;
  };
  while (node.loop.now() < deadline && std::ranges::any_of(readings_, is_awaited)) {
    co_await sleep(node.loop, 10ms);
  }
  std::vector<UsedVolume> answered;
  for (auto& [key, volume] : wanted) {
    const auto reading = readings_.find(key);
    if (reading == readings_.end() || !reading->second.fs) continue;
    volume.stats.fs = *reading->second.fs;
    if (node.loop.wall_time() < volume.stats.fs.at + kLongestAgeOfLateFigures)
      answered.push_back(std::move(volume));
  }
  co_return answered;
}

void VolumeFigures::begin_reading(const kube::Uid& pod, const ExternalVolumes::Found& volume,
                                  const std::string& key) {
  Loop& loop = pods_.node().loop;
  Reading& reading = readings_[key];
  if (reading.job.running()) return;
  if (!reading.was_late) reading.fs.reset();
  reading.began = loop.now();
  const auto examine = [gauges = gauges_, path = volume.path] {
    return read_file_system(*gauges, path);
  };
  auto measuring = volume.is_local
                       ? compute_in_background<std::optional<FsStats>>(loop, examine)
                       : as_fs_stats(loop, pods_.volume_manager().usage(pod, volume.mount_name));
  reading.job = Job(loop, read(std::move(measuring), reading));
}

Task<> VolumeFigures::read(Task<Result<std::optional<FsStats>>> measuring, Reading& reading) {
  const auto fs = co_await measuring;
  if (!fs) log::debug("measuring a volume: {}", fs.error().message);
  reading.fs = fs.value_or(std::nullopt);
  reading.was_late = pods_.node().loop.now() >= reading.began + SlowMeasurement::kPatience;
}

}  // namespace minion::executor::stats
