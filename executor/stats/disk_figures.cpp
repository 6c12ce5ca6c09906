#include "executor/stats/disk_figures.h"

#include "common/base/background.h"
#include "executor/eviction/disk_policy.h"

namespace minion::executor::stats {
namespace {

using eviction::Place;

constexpr Duration kLeastAgeOfFigures = 5s;
constexpr Duration kMostAgeOfFigures = 1min;  // As on a kubelet.
constexpr Duration kLongestWalk = 10s;

// What those places take of the file system, or nothing if none of them was measured.
template <class Counts>
std::optional<FsStats> share_of(std::optional<FsStats> fs, const eviction::Measurement& measured,
                                Counts counts) {
  if (!fs || std::ranges::none_of(measured.places, counts)) return std::nullopt;
  fs->at = measured.at;
  fs->used = Bytes();
  fs->inodes_used = 0;
  for (const Place& place : measured.places) {
    if (!counts(place)) continue;
    fs->used += Bytes(place.bytes);
    fs->inodes_used += place.inodes;
  }
  return fs;
}

void add_measurement(PodStats& pod, const eviction::Measurement& measured, const NodeStats& node) {
  for (ContainerStats& container : pod.containers) {
    // The figures would be those of its last attempt.
    if (container.sample.started > measured.at) continue;
    const auto its = [&](Place::Kind kind) {
      return [&container, kind](const Place& place) {
        return place.kind == kind && place.running && place.name == container.name;
      };
    };
    container.rootfs = share_of(node.image_fs, measured, its(Place::Kind::kLayer));
    container.logs = share_of(node.fs, measured, its(Place::Kind::kLog));
  }
  for (const Place& volume : measured.places) {
    if (volume.kind != Place::Kind::kEmptyDir || volume.inodes == 0) continue;
    const auto fs =
        share_of(node.fs, measured, [&](const Place& each) { return &each == &volume; });
    if (fs) pod.volumes.push_back({.name = volume.name, .fs = *fs});
  }
  pod.ephemeral_storage = share_of(node.fs, measured, eviction::is_ephemeral_storage);
}

}  // namespace

std::optional<FsStats> read_file_system(const eviction::HostGauges& gauges,
                                        const std::string& path) {
  const auto supply = gauges.file_system(path);
  if (!supply) return std::nullopt;
  return FsStats{.at = WallClock::now(),
                 .capacity = Bytes(supply->bytes.capacity),
                 .available = Bytes(supply->bytes.available),
                 .used = Bytes(supply->used_bytes),
                 .inodes = supply->inodes.capacity,
                 .inodes_free = supply->inodes.available,
                 .inodes_used = supply->inodes.capacity - supply->inodes.available};
}

DiskFigures::DiskFigures(const PodManager& pods, eviction::DiskMonitor& monitor,
                         std::shared_ptr<eviction::HostGauges> gauges)
    : node_(pods.node()),
      monitor_(monitor),
      gauges_(std::move(gauges)),
      of_pods_(node_.loop),
      of_images_(node_.loop) {}

Task<> DiskFigures::add_to(NodeStats& node) {
  std::vector<kube::Uid> due;
  for (const PodStats& each : node.pods) {
    if (is_due(each)) due.push_back(each.pod.uid);
  }
  if (!due.empty()) of_pods_.begin(measure_pods(std::move(due)));

  using Both = std::pair<std::optional<FsStats>, std::optional<FsStats>>;
  const std::vector<std::string> store = node_.runtime.storage().directories();
  auto reading =
      compute_in_background<Both>(node_.loop, [gauges = gauges_, pods = node_.instance.disk_dir(),
                                               images = store.empty() ? "" : store.back()] {
        const auto read = [&](const std::string& path) {
          const auto identity = path.empty() ? std::nullopt : gauges->identify(path);
          auto fs = identity ? read_file_system(*gauges, identity->path) : std::nullopt;
          if (fs) fs->device = identity->device;
          return fs;
        };
        return Both(read(pods), read(images));
      });
  const Result<Both> both = co_await reading;
  std::tie(node.fs, node.image_fs) = both.value_or(Both());

  co_await of_pods_.wait();
  for (PodStats& each : node.pods) {
    if (const auto* measured = monitor_.survey().latest(each.pod.uid)) {
      add_measurement(each, *measured, node);
    }
  }
}

// A container's files change most just after its start, so its first figures last the least.
bool DiskFigures::is_due(const PodStats& pod) const {
  const eviction::Measurement* measured = monitor_.survey().latest(pod.pod.uid);
  WallTime newest;
  for (const ContainerStats& each : pod.containers) newest = std::max(newest, each.sample.started);
  if (measured == nullptr || measured->at < newest) return true;
  if (monitor_.measures_regularly(pod.pod.uid)) return false;
  return std::chrono::abs(node_.loop.wall_time() - measured->at) >=
         std::clamp<Duration>(measured->at - newest, kLeastAgeOfFigures, kMostAgeOfFigures);
}

Task<> DiskFigures::measure_pods(std::vector<kube::Uid> pods) {
  co_await monitor_.survey().measure(std::move(pods), eviction::DiskSurvey::Purpose::kLimits,
                                     kLongestWalk);
}

Task<std::optional<Bytes>> DiskFigures::size_of_images() {
  if (node_.loop.now() >= images_due_) of_images_.begin(measure_images());
  co_await of_images_.wait();
  co_return images_;
}

Task<> DiskFigures::measure_images() {
  const Result<Bytes> size = co_await node_.runtime.storage().measure_images();
  if (!size) co_return log::debug("measuring the images: {}", size.error().message);
  images_ = *size;
  images_due_ = node_.loop.now() + kMostAgeOfFigures;
}

}  // namespace minion::executor::stats
