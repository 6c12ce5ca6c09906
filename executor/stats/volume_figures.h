// The figures of the volumes that eviction does not measure: claims, inline CSI and NFS volumes,
// emptyDirs in memory, and projected volumes. As on a kubelet, a hostPath has none, even behind a
// claim.
#pragma once

#include "executor/eviction/host_gauges.h"
#include "executor/pods/pod_manager.h"
#include "executor/stats/stats.h"

namespace minion::executor::stats {

class VolumeFigures {
 public:
  VolumeFigures(const PodManager& pods, std::shared_ptr<eviction::HostGauges> gauges)
      : pods_(pods), gauges_(std::move(gauges)) {}

  Task<> add_to(NodeStats& node);

  // Those that running pods mount. A claim whose file system does not answer is left out.
  Task<ClaimStats> read_claims();

 private:
  // Of one external volume. Nothing can end a thread that waits for a dead server, so a volume has
  // one reading at a time, which goes on when the request has ended.
  struct Reading {
    std::optional<FsStats> fs;
    TimePoint began;
    bool was_late = false;  // Its figures came too late for their request, and serve the next.
    Job job;
  };
  struct UsedVolume {
    PodReference pod;
    VolumeStats stats;
  };

  Task<std::vector<UsedVolume>> read_external_volumes();
  void begin_reading(const kube::Uid& pod, const ExternalVolumes::Found& volume,
                     const std::string& key);
  Task<> read(Task<Result<std::optional<FsStats>>> measuring, Reading& reading);
  Task<> add_own_volumes(NodeStats& node);

  const PodManager& pods_;
  std::shared_ptr<eviction::HostGauges> gauges_;
  std::map<std::string, Reading> readings_;
};

}  // namespace minion::executor::stats
