#include "executor/pods/stop_order.h"

#include "executor/volumes/csi/kubelet_dir.h"

namespace minion::executor {
namespace {

// A draining agent kills its tasks one by one, and the driver's may be the first.
constexpr Duration kTimeForOtherKills = 2s;
constexpr Duration kLeastTimeForDriverToStop = 2s;

}  // namespace

bool StopOrder::holds_back(const PodSources& sources, const DesiredPod& desired,
                           DriverDemand demand, WallTime now) {
  const auto runs = [](const Container& each) { return each.state == Container::State::kRunning; };
  if (!desired.stop || desired.pod->meta.deletion_time || (sources.last && sources.last->stop) ||
      !csi::is_driver_pod(desired.pod->spec) || std::ranges::none_of(sources.containers, runs)) {
    return false;
  }
  if (const auto deadline = desired.stop->shutdown_at) {
    return (demand.has_users || demand.is_releasing) && now + kLeastTimeForDriverToStop < *deadline;
  }
  const bool is_killed_by_mesos = desired.delete_from_api;
  if (!is_killed_by_mesos) return false;
  if (!first_held_) first_held_ = now;
  return demand.has_stopping_users || demand.is_releasing ||
         (demand.has_users && now < *first_held_ + kTimeForOtherKills);
}

}  // namespace minion::executor
