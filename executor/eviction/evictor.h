// What the monitors of this folder share: the pods that may be evicted, the act itself, and the
// node's pressure conditions.
#pragma once

#include "executor/eviction/host_gauges.h"
#include "executor/eviction/observation.h"
#include "executor/eviction/pressure.h"
#include "executor/pods/pod_manager.h"

namespace minion::executor::eviction {

class Evictor {
 public:
  // `on_pressure` is called when pressure() has changed.
  Evictor(PodManager& pods, std::shared_ptr<HostGauges> gauges, std::string node_name,
          Callback on_pressure);

  const NodeContext& node() const { return pods_.node(); }
  PodManager& pods() const { return pods_; }
  HostGauges& gauges() const { return *gauges_; }
  const std::shared_ptr<HostGauges>& shared_gauges() const { return gauges_; }

  // Those that have not ended, are not critical and are not being evicted, each with the resources
  // that it has been allocated.
  std::map<kube::Uid, PodPointer> evictable() const;
  // Those, and the evicted pods that have yet to stop.
  std::map<kube::Uid, PodPointer> killable() const;
  // Of the pod's running containers, by name. The sandbox is left out.
  std::map<std::string, std::string> cgroups_of(const kube::Uid& pod) const;

  enum class Cause {
    kOwnLimit,
    kPressure,
    kEmergency,  // Pressure that leaves no time for a grace period or a preStop hook.
  };
  // Returns false if the pod is no longer evictable. An emergency still ends its grace period.
  bool evict(const kube::Uid& pod, const std::string& message, Cause cause);
  // Whether the files of an evicted pod are still being freed. It waits 2 minutes for each at most.
  bool is_clearing();

  // The resource's condition holds from now until the transition period has passed.
  void note_shortage(Resource resource);
  const Pressure& pressure() const { return pressure_; }
  // Records that a threshold is met, unless it has just done so.
  void announce(const Observation& shortage);

  void record_node_warning(std::string_view reason, std::string_view message) const;

 private:
  void update_pressure();
  kube::ObjectReference node_reference() const;

  PodManager& pods_;
  std::shared_ptr<HostGauges> gauges_;
  std::string node_name_;
  Callback on_pressure_;
  std::map<Resource, TimePoint> short_until_;
  std::map<Resource, TimePoint> quiet_until_;
  std::map<kube::Uid, TimePoint> being_cleared_;  // Evicted pods, and how long to wait for each.
  Pressure pressure_;
  Timer transition_;
};

}  // namespace minion::executor::eviction
