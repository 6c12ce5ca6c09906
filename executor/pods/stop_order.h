// When Mesos ends a minion or drains its agent, all pods are told to stop at once. The pods of CSI
// drivers must outlast the others, whose volumes they have to unmount. No I/O.
#pragma once

#include "executor/pods/desired_pod.h"

namespace minion::executor {

// What the pods of a node still need of its drivers.
struct DriverDemand {
  bool has_users = false;           // Pods have CSI volumes that they have not released.
  bool has_stopping_users = false;  // Some of those are stopping.
  bool is_releasing = false;
};

class StopOrder {
 public:
  // Whether the pod must go on running for now, although `desired` has a stop. Nothing but time may
  // end the wait, so ask again within a second.
  bool holds_back(const PodSources& sources, const DesiredPod& desired, DriverDemand demand,
                  WallTime now);
  // Call it when no pod is held back.
  void reset() { first_held_.reset(); }

 private:
  std::optional<WallTime> first_held_;
};

}  // namespace minion::executor
