#include "executor/eviction/disk_monitor.h"

#include "common/base/race.h"
#include "executor/eviction/ranking.h"

namespace minion::executor::eviction {
namespace {

// With less time than this until a file system is full, nothing is spared to save it.
constexpr Duration kDiskHurry = 10s;
// From this long before a threshold would be met, samples follow each other without a rest.
constexpr Duration kLeadOfHurry = 500ms;
constexpr Duration kTimeToEndPulls = 1min;
constexpr Duration kBetweenVainAttempts = 10s;

std::vector<kube::Uid> uids_of(const std::map<kube::Uid, PodPointer>& pods) {
  std::vector<kube::Uid> uids;
  uids.reserve(pods.size());
  for (const auto& [uid, pod] : pods) uids.push_back(uid);
  return uids;
}

}  // namespace

DiskMonitor::DiskMonitor(Evictor& evictor, ImageCollector& images)
    : evictor_(evictor),
      images_(images),
      survey_(evictor, [this] { look_soon(); }),
      limits_(evictor, survey_),
      next_look_(evictor.node().loop) {}

// These directories are on local disks, which the executor and the runtime need in any case.
void DiskMonitor::watch() {
  const NodeContext& node = evictor_.node();
  const HostGauges& gauges = evictor_.gauges();
  of_node_.clear();
  const auto add = [&](const std::string& path, bool FileSystem::*role) {
    const auto found = path.empty() ? std::nullopt : gauges.identify(path);
    if (!found) return;
    FileSystem& file_system =
        of_node_.try_emplace(found->device, FileSystem{found->path}).first->second;
    file_system.*role = true;
    if (role == &FileSystem::is_imagefs) survey_.set_layers_device(found->device);
  };
  add(gauges.agent_dir(), &FileSystem::is_nodefs);
  add(node.instance.disk_dir(), &FileSystem::is_nodefs);
  add(node.instance.disk_dir(), &FileSystem::has_pod_directories);
  store_dirs_ = node.runtime.storage().directories();
  for (const std::string& directory : store_dirs_) add(directory, &FileSystem::is_imagefs);
  look();
}

void DiskMonitor::sync() {
  survey_.sync();
  limits_.sync();
  if (evictor_.node().runtime.storage().directories() != store_dirs_) watch();
}

void DiskMonitor::look_soon() {
  next_look_.after(0s, [this] { look(); });
}

void DiskMonitor::look() {
  read_gauges();
  Loop& loop = evictor_.node().loop;
  Duration wait = kLongestBetweenLooks;
  for (auto& [key, gauge] : gauges_) {
    const Observation& seen = gauge.latest;
    wait = std::min(wait, time_to_next_look(seen));
    follow_writers(key, gauge);
    if (!seen.met() || !gauge.file_system.is_nodes()) continue;
    evictor_.note_shortage(seen.resource);
    evictor_.announce(seen);
    if (gauge.file_system.is_imagefs && seen.available < seen.threshold / 2 &&
        seen.time_until(0) < kTimeToEndPulls) {
      evictor_.node().image_disk_is_filling->notify_all();
    }
    if (!gauge.relieving.running() && loop.now() >= gauge.next_relief &&
        may_evict_in_order(gauge)) {
      gauge.relieving = Job(loop, relieve(key));
    }
  }
  next_look_.after(wait, [this] { look(); });
}

void DiskMonitor::read_gauges() {
  const NodeContext& node = evictor_.node();
  std::map<dev_t, FileSystem> all = of_node_;
  for (const auto& [device, path] : survey_.volume_file_systems())
    all.try_emplace(device, FileSystem{path});
  std::erase_if(gauges_, [&](const auto& entry) { return !all.contains(entry.first.first); });

  for (const auto& entry : all) {
    const FileSystem& file_system = entry.second;
    const auto supply = evictor_.gauges().file_system(file_system.path);
    if (!supply) {
      std::erase_if(gauges_, [&](const auto& each) { return each.first.first == entry.first; });
      continue;
    }
    const auto read = [&](Resource resource, Supply left, Signal of_nodefs, Signal of_imagefs) {
      if (left.capacity == 0) return;
      const Thresholds& hard = node.options.eviction.hard;
      std::int64_t threshold = file_system.is_imagefs ? hard.of(of_imagefs, left.capacity) : 0;
      if (file_system.is_nodefs) threshold = std::max(threshold, hard.of(of_nodefs, left.capacity));
      // A threshold that suits the node's disk may be more than all of a volume's.
      if (!file_system.is_nodes()) {
        threshold = std::min(hard.of(of_nodefs, left.capacity), left.capacity / 4);
      }
      Gauge& gauge = gauges_[{entry.first, resource}];
      const std::int64_t lost = gauge.latest.available - left.available;
      if (lost > 0 && resource == Resource::kStorage && file_system.is_nodes()) {
        limits_.note_growth(Bytes(lost));
      }
      gauge.file_system = file_system;
      gauge.latest = {resource, "the file system of " + file_system.path, left.available, threshold,
                      gauge.trend.update(left.available, node.loop.now())};
    };
    read(Resource::kStorage, supply->bytes, Signal::kNodeFs, Signal::kImageFs);
    read(Resource::kInodes, supply->inodes, Signal::kNodeFsInodes, Signal::kImageFsInodes);
  }
}

void DiskMonitor::follow_writers(const Key& key, Gauge& gauge) {
  const Observation& seen = gauge.latest;
  Loop& loop = evictor_.node().loop;
  if (gauge.sampling.running() || !gauge.writers.observe(seen)) return;
  const bool hurried =
      seen.time_until(0) <= kDiskHurry && seen.time_until(seen.threshold) <= kLeadOfHurry;
  if (loop.now() < gauge.next_sample && !hurried) return;
  gauge.next_relief = std::min(gauge.next_relief, loop.now() + kBetweenVainAttempts);
  gauge.sampling = Job(loop, sample_and_stop_writers(key));
}

Task<> DiskMonitor::sample_and_stop_writers(Key key) {
  Loop& loop = evictor_.node().loop;
  Gauge& gauge = gauges_.at(key);  // It owns this job.
  DiskSample sample{loop.now(), gauge.latest.available};
  const Duration allowed = std::clamp<Duration>(gauge.latest.time_until(0) / 16, 10ms, 1s);
  std::set<kube::Uid> writers;
  if (key.second == Resource::kInodes) {
    auto counting = survey_.count_new_files(gauge.file_system.path, allowed);
    writers = find_makers_of_files(co_await counting);
  } else {
    auto measuring =
        survey_.measure(uids_of(evictor_.killable()), DiskSurvey::Purpose::kGrowth, allowed);
    sample.pods = co_await measuring;
    const auto& baseline = gauge.writers.baseline();
    if (baseline) writers = find_writers(*baseline, sample, key.first);
  }
  // Time beyond what was allowed went in waiting, not in work.
  gauge.next_sample = loop.now() + std::min<Duration>(loop.now() - sample.time, allowed) * 20;

  // The threshold may have been met meanwhile.
  const Observation seen = refresh(key);
  for (const kube::Uid& pod : gauge.writers.judge(sample, writers, seen, loop.now())) {
    evict(pod, seen, sample.pods[pod], Evictor::Cause::kEmergency);
  }
  look_soon();
}

// An eviction in order waits until the last one has freed its pod's files. It also waits for the
// verdict on a writer, or a pod that merely has much would go in that writer's place.
bool DiskMonitor::may_evict_in_order(const Gauge& gauge) {
  return !evictor_.is_clearing() &&
         gauge.writers.allows_eviction_in_order(gauge.latest, evictor_.node().loop.now());
}

const Observation& DiskMonitor::refresh(const Key& key) {
  Observation& seen = gauges_.at(key).latest;
  const FileSystem& file_system = gauges_.at(key).file_system;
  if (const auto supply = evictor_.gauges().file_system(file_system.path)) {
    const std::int64_t now =
        (key.second == Resource::kInodes ? supply->inodes : supply->bytes).available;
    if (key.second == Resource::kStorage && now < seen.available && file_system.is_nodes()) {
      limits_.note_growth(Bytes(seen.available - now));
    }
    seen.available = now;
  }
  return seen;
}

Task<> DiskMonitor::relieve(Key key) {
  Loop& loop = evictor_.node().loop;
  Gauge& gauge = gauges_.at(key);  // It owns this job.
  const TimePoint began = loop.now();
  // Each of the two steps may take a quarter of the time that is left.
  const Duration for_reclaim = std::clamp<Duration>(gauge.latest.time_until(0) / 4, 200ms, 10min);
  auto reclaiming = race(loop, reclaim(key), sleep(loop, for_reclaim));
  co_await reclaiming;
  if (!is_short(key)) co_return;

  const Duration allowed = std::clamp<Duration>(gauge.latest.time_until(0) / 4, 200ms, 1min);
  auto measuring =
      survey_.measure(uids_of(evictor_.evictable()), DiskSurvey::Purpose::kRanking, allowed);
  const DiskUsage usage = co_await measuring;
  if (!is_short(key) || !may_evict_in_order(gauge)) co_return;

  const Observation shortage = gauge.latest;
  std::vector<Candidate> candidates;
  for (const auto& [uid, pod] : evictor_.evictable()) {
    const auto used = usage.find(uid);
    if (used == usage.end()) continue;
    candidates.push_back(candidate_of(uid, pod->spec, key.second,
                                      freed_by_eviction(used->second, key.second, key.first)));
  }
  const bool hurried = shortage.time_until(telling_fall(shortage)) < kDiskHurry;
  if (const auto victim = choose_victim(std::move(candidates), shortage)) {
    evict(*victim, shortage, usage.at(*victim),
          hurried ? Evictor::Cause::kEmergency : Evictor::Cause::kPressure);
  } else {
    gauge.next_relief =
        loop.now() + std::clamp<Duration>((loop.now() - began) * 500, kBetweenVainAttempts, 10min);
  }
}

// Removes what no running pod needs: first unused images, then what finished pods have left.
Task<> DiskMonitor::reclaim(Key key) {
  const FileSystem file_system = gauges_.at(key).file_system;
  if (file_system.is_imagefs) {
    const std::function<bool()> enough = [this, key] { return !is_short(key); };
    co_await images_.collect(enough);
  }
  const bool has_logs = file_system.is_imagefs || file_system.has_pod_directories;
  if (has_logs && is_short(key)) co_await evictor_.pods().reclaim_logs();
}

void DiskMonitor::evict(const kube::Uid& pod, const Observation& shortage,
                        const PodDiskUsage& usage, Evictor::Cause cause) {
  const PodWorker* worker = evictor_.pods().find(pod);
  if (worker == nullptr) return;
  const std::string message =
      eviction_message(shortage, worker->desired().pod->spec, usage_by_container(usage));
  if (!evictor_.evict(pod, message, cause)) return;
  // On a volume's file system this is the only cause of the condition. It keeps the pod's
  // replacement away, while a volume that is merely full does not close the node.
  evictor_.note_shortage(shortage.resource);
  evictor_.announce(shortage);
}

}  // namespace minion::executor::eviction
