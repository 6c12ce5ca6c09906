// The figures of the volumes that eviction does not measure: claims, emptyDirs in memory, and
// projected volumes. As on a kubelet, a hostPath has none, even behind a claim.
#pragma once

#include <atomic>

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
  Task<std::optional<FsStats>> read_claim(PodPointer pod, std::string claim);
  Task<> add_own_volumes(NodeStats& node);

  const PodManager& pods_;
  std::shared_ptr<eviction::HostGauges> gauges_;
  Semaphore reading_claims_{1};
  // The paths about which a thread is asking. Nothing can end a thread that waits for a dead
  // server, so a path gets no second one.
  std::map<std::string, std::shared_ptr<std::atomic<bool>>> answered_;
};

}  // namespace minion::executor::stats
