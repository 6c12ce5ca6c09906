#include "executor/eviction/process_monitor.h"

#include "executor/eviction/ranking.h"

namespace minion::executor::eviction {
namespace {

// A kubelet waits as long for an evicted pod to be cleaned up.
constexpr Duration kLongestRelease = 30s;
// The kernel's figures lag a little behind the end of a process.
constexpr Duration kAfterEviction = 200ms;
// Finding that no eviction would help means reading every pod's cgroup.
constexpr Duration kAfterVainAttempt = 1s;
// A look reads a dozen of the kernel's files, which is much of what an idle node does.
constexpr Duration kLongestWithWideMargin = 5s;
constexpr Duration kTimeForGracePeriod = 5s;
constexpr const char* kMemResource = "the agent's mem resource";

bool has_memory_volume(const kube::PodSpec& pod) {
  return std::any_of(pod.volumes.begin(), pod.volumes.end(), [](const kube::Volume& volume) {
    const auto* empty = std::get_if<kube::EmptyDirVolume>(&volume.source);
    return empty != nullptr && empty->in_memory;
  });
}

}  // namespace

void ProcessMonitor::watch(std::string pods_cgroup) {
  pods_cgroup_ = std::move(pods_cgroup);
  look();
}

void ProcessMonitor::pods_changed() {
  if (evictor_.node().loop.now() > looked_at_ + kLongestBetweenLooks) look();
}

void ProcessMonitor::look() {
  // This is read first. What is freed in between then counts twice, rather than not at all.
  const std::int64_t coming = about_to_be_freed();
  looked_at_ = evictor_.node().loop.now();
  Duration wait = kLongestWithWideMargin;
  for (const Observation& seen : observe()) {
    wait = time_to_next_look(seen, wait);
    if (!seen.met()) continue;
    evictor_.note_shortage(resource_);
    evictor_.announce(seen);
    const bool is_due = evictor_.node().loop.now() >= next_attempt_;
    if (is_due && seen.available + coming < seen.threshold) evict_one(seen);
  }
  next_look_.after(wait, [this] { look(); });
}

std::vector<Observation> ProcessMonitor::observe() {
  const NodeContext& node = evictor_.node();
  const HostGauges& gauges = evictor_.gauges();
  const bool memory = resource_ == Resource::kMemory;
  const auto threshold_for = [&](std::int64_t capacity) {
    return node.options.eviction.hard.of(memory ? Signal::kMemory : Signal::kPids, capacity);
  };
  std::vector<Observation> all;
  const auto add = [&](const std::string& source, std::int64_t available, std::int64_t threshold) {
    all.push_back({resource_, source, available, threshold,
                   trends_[source].update(available, node.loop.now())});
  };
  const auto supply_of = [&](const std::string& cgroup) {
    return memory ? gauges.memory(cgroup) : gauges.pids(cgroup);
  };

  if (const auto supply = supply_of("")) {
    add("the machine", supply->available, threshold_for(supply->capacity));
  }
  // Where Mesos limits the executor's own cgroup, it does so to the sum of the pods' limits, and
  // the pods may come as near to that as they like.
  std::string cgroup = pods_cgroup_;
  if (memory && node.instance.under_mesos() && !cgroup.empty()) cgroup = parent_path(cgroup);
  for (; !cgroup.empty(); cgroup = cgroup == "/" ? "" : parent_path(cgroup)) {
    const auto supply = supply_of(cgroup);
    // A threshold that suits the machine may be more than all of a small cgroup.
    if (supply) {
      add("the cgroup " + cgroup, supply->available,
          std::min(threshold_for(supply->capacity), supply->capacity / 4));
    }
  }
  // As on a kubelet, the pods may use all that is allocatable, and the threshold lies on top.
  if (allocatable_.count > 0 && allocatable_ < node.machine.capacity.memory) {
    const std::int64_t threshold = threshold_for(allocatable_.count);
    if (const auto used = gauges.resident_memory(pods_cgroup_)) {
      add(kMemResource, allocatable_.count + threshold - used->count, threshold);
    }
  }
  return all;
}

// Cache does not count, since it counts as available.
std::int64_t ProcessMonitor::usage_of(const kube::Uid& pod) const {
  const ResourceUsage usage = evictor_.node().runtime.usage(pod).value_or(ResourceUsage());
  return resource_ == Resource::kMemory ? usage.counted().count : usage.processes;
}

std::int64_t ProcessMonitor::about_to_be_freed() {
  const TimePoint now = evictor_.node().loop.now();
  std::erase_if(victims_,
                [&](const auto& entry) { return now > entry.second.evicted + kLongestRelease; });
  std::int64_t sum = 0;
  for (const auto& [pod, victim] : victims_) {
    const PodWorker* worker = evictor_.pods().find(pod);
    sum +=
        std::max(usage_of(pod), worker != nullptr && worker->has_files() ? victim.in_volumes : 0);
  }
  return sum;
}

void ProcessMonitor::evict_one(const Observation& shortage) {
  const std::map<kube::Uid, PodPointer> pods = evictor_.evictable();
  std::vector<Candidate> candidates;
  for (const auto& [uid, pod] : pods) {
    const std::int64_t usage = usage_of(uid);
    // The machine still has memory, and Mesos holds all that this pod uses.
    const Bytes size = evictor_.pods().find(uid)->resizer().size().memory;
    if (shortage.source == kMemResource && usage <= size.count) continue;
    candidates.push_back(candidate_of(uid, pod->spec, resource_, usage));
  }
  const auto victim = choose_victim(std::move(candidates), shortage);
  const TimePoint now = evictor_.node().loop.now();
  const bool hurried = shortage.time_until(0) < kTimeForGracePeriod;
  next_attempt_ = now + (victim || hurried ? kAfterEviction : kAfterVainAttempt);
  if (!victim) return;

  std::map<std::string, std::int64_t> by_container;
  for (const auto& [name, cgroup] : evictor_.cgroups_of(*victim)) {
    by_container[name] = evictor_.gauges().resident_memory(cgroup).value_or(Bytes()).count;
  }
  const bool in_volumes =
      resource_ == Resource::kMemory && has_memory_volume(pods.at(*victim)->spec);
  victims_[*victim] = {now, in_volumes ? usage_of(*victim) : 0};
  evictor_.evict(*victim, eviction_message(shortage, pods.at(*victim)->spec, by_container),
                 hurried ? Evictor::Cause::kEmergency : Evictor::Cause::kPressure);
}

}  // namespace minion::executor::eviction
