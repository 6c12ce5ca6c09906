// Evicts a pod that passes a limit of its own: of ephemeral storage, or an emptyDir's sizeLimit.
#pragma once

#include "executor/eviction/disk_survey.h"

namespace minion::executor::eviction {

class StorageLimits {
 public:
  StorageLimits(Evictor& evictor, DiskSurvey& survey) : evictor_(evictor), survey_(survey) {}

  // Follows the pods that come and go.
  void sync();
  // Says that the node's file systems have lost that much. A pod is measured early once they have
  // lost enough for it to have passed a limit.
  void note_growth(Bytes growth);
  bool watches(const kube::Uid& pod) const { return watches_.contains(pod); }

 private:
  struct Watch {
    Bytes headroom;
    Wakeup used_up;
    Job job;
  };

  Task<> measure_until_over_limit(PodPointer pod, Watch& watch);

  Evictor& evictor_;
  DiskSurvey& survey_;
  std::map<kube::Uid, Watch> watches_;
};

}  // namespace minion::executor::eviction
