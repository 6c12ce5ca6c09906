#include "executor/stats/volume_figures.h"

#include "common/base/background.h"
#include "common/base/within.h"
#include "executor/instance/host_mounts.h"
#include "executor/stats/disk_figures.h"

namespace minion::executor::stats {
namespace {

// A projected volume has a few small files, as a rule.
constexpr Duration kLongestProjectedWalk = 200ms;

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
  const ClaimStats claims = co_await read_claims();
  for (PodStats& each : node.pods) {
    const PodWorker* worker = pods_.find(each.pod.uid);
    if (worker == nullptr) continue;
    for (const kube::Volume& volume : worker->desired().pod->spec.volumes) {
      const auto* source = std::get_if<kube::ClaimVolume>(&volume.source);
      const auto found =
          source != nullptr ? claims.find({each.pod.ns, source->claim}) : claims.end();
      if (found == claims.end()) continue;
      each.volumes.push_back({volume.name, source->claim, found->second});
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
  const NodeContext& node = pods_.node();
  const auto permit = co_await reading_claims_.acquire();
  std::map<ClaimStats::key_type, PodPointer> users;
  for (const auto& [uid, worker] : pods_.workers()) {
    // A pod's volumes are ready once it has a sandbox.
    if (kube::is_terminal(worker.status().phase) || node.runtime.observed().of(uid).empty())
      continue;
    const PodPointer& pod = worker.desired().pod;
    for (const kube::Volume& volume : pod->spec.volumes) {
      const auto* source = std::get_if<kube::ClaimVolume>(&volume.source);
      if (source == nullptr || node.api == nullptr || !is_mounted(pod->spec, volume)) continue;
      users[{pod->meta.ns, source->claim}] = pod;
    }
  }
  ClaimStats claims;
  for (const auto& [claim, pod] : users) {
    auto reading = within(node.loop, SlowMeasurement::kPatience, read_claim(pod, claim.second));
    const auto fs = co_await reading;
    if (!fs) {
      log::warning("the claim {}/{} has no usage figures until its volume answers", claim.first,
                   claim.second);
    } else if (*fs) {
      claims[claim] = **fs;
    }
  }
  co_return claims;
}

Task<std::optional<FsStats>> VolumeFigures::read_claim(PodPointer pod, std::string claim) {
  const NodeContext& node = pods_.node();
  const auto volume = co_await node.api->inputs.find_claimed_volume(pod, claim);
  if (!volume || !volume->is_local) co_return std::nullopt;
  const std::string& path = volume->directory.path;
  std::erase_if(answered_, [](const auto& entry) { return entry.second->load(); });
  const auto answered = std::make_shared<std::atomic<bool>>(false);
  if (!answered_.emplace(path, answered).second) co_return std::nullopt;
  auto reading =
      compute_in_background<std::optional<FsStats>>(node.loop, [gauges = gauges_, path, answered] {
        const std::optional<FsStats> fs = read_file_system(*gauges, path);
        *answered = true;
        return fs;
      });
  const auto read = co_await reading;
  answered_.erase(path);
  co_return read.value_or(std::nullopt);
}

}  // namespace minion::executor::stats
