// Gathers the node's usage figures when somebody asks for them. Between requests it does nothing.
#pragma once

#include <memory>

#include "common/base/task.h"
#include "executor/stats/formats.h"

namespace minion::executor {
class PodManager;
namespace eviction {
class DiskMonitor;
class HostGauges;
}  // namespace eviction
}  // namespace minion::executor

namespace minion::executor::stats {

// Each includes those before it.
enum class Detail {
  kCpuAndMemory,
  kContainers,  // Limits, networks, block I/O, and the space that pods take on disk.
  kEverything,  // Volumes, images and pids.
};

class Collector {
 public:
  // The references must outlive it, and it must outlive the tasks that it gives.
  Collector(std::string node_name, const PodManager& pods, eviction::DiskMonitor& disks,
            std::shared_ptr<eviction::HostGauges> gauges);
  ~Collector();

  Task<Result<NodeStats>> read(Detail detail);
  Task<ClaimStats> read_claims();
  std::vector<PodProbeStats> probes() const;

 private:
  struct Parts;

  Task<Result<NodeStats>> read_kernel(bool detailed);
  void add_rates(NodeStats& node);

  std::string node_name_;
  const PodManager& pods_;
  std::unique_ptr<Parts> parts_;
  std::map<std::string, CpuRate> rates_;  // By container id or pod UID. The machine's key is empty.
};

}  // namespace minion::executor::stats
