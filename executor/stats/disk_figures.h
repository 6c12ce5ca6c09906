// The figures of the node's file systems, and of what pods have written there.
#pragma once

#include "executor/eviction/disk_monitor.h"
#include "executor/stats/slow_measurement.h"
#include "executor/stats/stats.h"

namespace minion::executor::stats {

// The whole file system that holds `path`. It blocks for as long as that takes to answer.
std::optional<FsStats> read_file_system(const eviction::HostGauges& gauges,
                                        const std::string& path);

class DiskFigures {
 public:
  DiskFigures(const PodManager& pods, eviction::DiskMonitor& monitor,
              std::shared_ptr<eviction::HostGauges> gauges);

  // Adds the node's file systems, and each pod's writable layers, logs, emptyDirs on disk and
  // ephemeral storage. It has those pods measured whose figures are old.
  Task<> add_to(NodeStats& node);

  // Nothing until the runtime has answered once.
  Task<std::optional<Bytes>> size_of_images();

 private:
  bool is_due(const PodStats& pod) const;
  Task<> measure_pods(std::vector<kube::Uid> pods);
  Task<> measure_images();

  const NodeContext& node_;
  eviction::DiskMonitor& monitor_;
  std::shared_ptr<eviction::HostGauges> gauges_;
  std::optional<Bytes> images_;
  TimePoint images_due_;
  SlowMeasurement of_pods_;
  SlowMeasurement of_images_;
};

}  // namespace minion::executor::stats
