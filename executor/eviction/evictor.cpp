#include "executor/eviction/evictor.h"

namespace minion::executor::eviction {
namespace {

// A kubelet's.
constexpr Duration kEvictionGrace = 1s;
constexpr Duration kBetweenAnnouncements = 1min;
constexpr Duration kLongestClearing = 2min;
// A file system may free blocks in the background, after the files have gone.
constexpr Duration kAfterClearing = 1s;

bool is_killable(const PodWorker& worker) {
  const DesiredPod& desired = worker.desired();
  return !kube::is_terminal(worker.status().phase) &&
         !is_critical(desired.pod->spec, desired.is_static);
}

}  // namespace

Evictor::Evictor(PodManager& pods, std::shared_ptr<HostGauges> gauges, std::string node_name,
                 Callback on_pressure)
    : pods_(pods),
      gauges_(std::move(gauges)),
      node_name_(std::move(node_name)),
      on_pressure_(std::move(on_pressure)),
      transition_(node().loop) {}

std::map<kube::Uid, PodPointer> Evictor::evictable() const {
  std::map<kube::Uid, PodPointer> pods = killable();
  std::erase_if(pods, [this](const auto& entry) { return pods_.find(entry.first)->is_evicted(); });
  return pods;
}

std::map<kube::Uid, PodPointer> Evictor::killable() const {
  std::map<kube::Uid, PodPointer> pods;
  for (const auto& [uid, worker] : pods_.workers()) {
    if (is_killable(worker)) pods.emplace(uid, worker.resizer().pod());
  }
  return pods;
}

std::map<std::string, std::string> Evictor::cgroups_of(const kube::Uid& pod) const {
  std::map<std::string, std::string> cgroups;
  for (const Container& container : node().runtime.observed().of(pod)) {
    if (container.state != Container::State::kRunning || container.identity.is_sandbox()) continue;
    cgroups[container.identity.name] = node().runtime.locate(container.id).cgroup;
  }
  return cgroups;
}

bool Evictor::evict(const kube::Uid& pod, const std::string& message, Cause cause) {
  const PodWorker* worker = pods_.find(pod);
  if (worker == nullptr || !is_killable(*worker)) return false;
  if (node().on_trial && cause != Cause::kOwnLimit) {
    pods_.withhold(fmt::format("evict the pod {}: {}", worker->desired().pod->meta.key(), message));
    return false;
  }
  const bool at_once = cause == Cause::kEmergency;
  // The runtime is slow when memory or disk is short, so this does not go through it.
  if (at_once) {
    for (const auto& [name, cgroup] : cgroups_of(pod)) gauges_->kill_all(cgroup);
  }
  if (worker->is_evicted()) return false;
  const TimePoint now = node().loop.now();
  std::erase_if(being_cleared_, [&](const auto& entry) { return entry.second <= now; });
  being_cleared_[pod] = now + kLongestClearing;
  node().record_warning(*worker->desired().pod, "", kEvicted, message);
  pods_.evict(pod, {.deadline = node().loop.wall_time() + (at_once ? 0s : kEvictionGrace),
                    .reason = std::string(kEvicted),
                    .message = message,
                    .is_disruption = cause != Cause::kOwnLimit});
  return true;
}

bool Evictor::is_clearing() {
  const TimePoint now = node().loop.now();
  bool clearing = false;
  for (auto& [uid, until] : being_cleared_) {
    const PodWorker* worker = pods_.find(uid);
    const bool cleared =
        (worker == nullptr || !worker->has_files()) && node().runtime.observed().of(uid).empty();
    if (cleared) until = std::min(until, now + kAfterClearing);
    clearing = clearing || until > now;
  }
  return clearing;
}

void Evictor::note_shortage(Resource resource) {
  // Without this floor the condition would end between two looks.
  const Duration period =
      std::max(node().options.eviction.transition_period, 2 * kLongestBetweenLooks);
  short_until_[resource] = node().loop.now() + period;
  update_pressure();
}

void Evictor::update_pressure() {
  const TimePoint now = node().loop.now();
  std::erase_if(short_until_, [&](const auto& entry) { return entry.second <= now; });
  TimePoint next = TimePoint::max();
  for (const auto& [resource, until] : short_until_) next = std::min(next, until);
  if (!short_until_.empty()) transition_.at(next, [this] { update_pressure(); });

  const Pressure before =
      std::exchange(pressure_, {.memory = short_until_.contains(Resource::kMemory),
                                .disk = short_until_.contains(Resource::kStorage) ||
                                        short_until_.contains(Resource::kInodes),
                                .pids = short_until_.contains(Resource::kPids)});
  if (before == pressure_) return;
  const auto record = [&](bool was, bool is, const char* on_begin, const char* on_end) {
    if (was == is) return;
    const char* reason = is ? on_begin : on_end;
    const std::string message = fmt::format("Node {} status is now: {}", node_name_, reason);
    log::info("{}", message);
    if (node().api != nullptr) node().api->events.normal(node_reference(), reason, message);
  };
  record(before.memory, pressure_.memory, "NodeHasInsufficientMemory", "NodeHasSufficientMemory");
  record(before.disk, pressure_.disk, "NodeHasDiskPressure", "NodeHasNoDiskPressure");
  record(before.pids, pressure_.pids, "NodeHasInsufficientPID", "NodeHasSufficientPID");
  on_pressure_();
}

void Evictor::announce(const Observation& shortage) {
  const Resource resource = shortage.resource;
  TimePoint& quiet_until = quiet_until_[resource];
  if (node().loop.now() < quiet_until) return;
  quiet_until = node().loop.now() + kBetweenAnnouncements;
  log::warning("{} is low on {}: {} available, and the threshold is {}", shortage.source,
               to_string(resource), format_amount(resource, shortage.available),
               format_amount(resource, shortage.threshold));
  if (node().api == nullptr) return;
  node().api->events.warning(node_reference(), "EvictionThresholdMet",
                             fmt::format("Attempting to reclaim {}", to_string(resource)));
}

void Evictor::record_node_warning(std::string_view reason, std::string_view message) const {
  log::warning("{}", message);
  if (node().api != nullptr) node().api->events.warning(node_reference(), reason, message);
}

// A kubelet gives the node's name as its UID, and `kubectl describe node` looks for that.
kube::ObjectReference Evictor::node_reference() const {
  return {"Node", {.name = node_name_, .uid = kube::Uid(node_name_)}};
}

}  // namespace minion::executor::eviction
