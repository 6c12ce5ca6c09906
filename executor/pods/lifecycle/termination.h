// The order in which a pod ends. No I/O.
//
//   its containers exit -> its final status is stored -> its containers and files go
//     -> it is deleted from the API server, if it is to be -> its task may end
#pragma once

#include "executor/mesos/next_update.h"
#include "executor/pods/desired_pod.h"
#include "executor/pods/lifecycle/facts.h"
#include "executor/pods/status/pending_writes.h"

namespace minion::executor {

// For a desired state that has a stop. A deadline only ever comes nearer.
StopRequest stop_request_for(const DesiredPod& desired, const std::optional<StopRequest>& earlier,
                             WallTime now);

// How far the end of one pod has come. It lives for one sync.
struct Termination {
  const DesiredPod& desired;
  const kube::PodStatus& status;
  const std::vector<Container>& containers;
  Removal files_removed = Removal::kNothing;
  // A driver may take any time to unmount, so only a deletion waits for that. While the pod exists,
  // its claims cannot be deleted and its StatefulSet makes no other.
  bool has_mounts = false;

  bool has_ended() const;
  PendingWrites::Wanted wanted_in_api() const;

  // `recorded` says that the API server has all that wanted_in_api() asks for.
  bool may_be_cleared(bool recorded) const;
  Removal files_to_remove(bool recorded) const;
  PodProgress progress(bool recorded) const;
};

}  // namespace minion::executor
