// Keeps pods from exhausting the node's memory, disks or pids, as a kubelet's eviction manager
// does.
#pragma once

#include "executor/eviction/disk_monitor.h"
#include "executor/eviction/process_monitor.h"

namespace minion::executor::eviction {

class EvictionManager {
 public:
  // `on_pressure` is called when pressure() has changed.
  EvictionManager(PodManager& pods, std::shared_ptr<HostGauges> gauges, std::string node_name,
                  Callback on_pressure)
      : evictor_(pods, std::move(gauges), std::move(node_name), std::move(on_pressure)) {}

  // Watching begins with the first call, which has brought pressure() up to date when it returns.
  void runtime_changed() {
    const contract::CgroupReport cgroup = evictor_.node().runtime.report().cgroup;
    memory_.watch(cgroup.contained ? cgroup.path : "");
    pids_.watch(cgroup.contained ? cgroup.path : "");
    disks_.watch();
  }
  void pods_changed() {
    memory_.pods_changed();
    pids_.pods_changed();
    disks_.sync();
  }
  void set_allocatable_memory(Bytes memory) { memory_.set_allocatable(memory); }

  const Pressure& pressure() const { return evictor_.pressure(); }
  DiskMonitor& disks() { return disks_; }

 private:
  Evictor evictor_;
  ImageCollector images_{evictor_};
  ProcessMonitor memory_{evictor_, Resource::kMemory};
  ProcessMonitor pids_{evictor_, Resource::kPids};
  DiskMonitor disks_{evictor_, images_};
};

}  // namespace minion::executor::eviction
