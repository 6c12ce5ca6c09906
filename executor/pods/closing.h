// The order in which a pod ends. No I/O.
//
//   its containers exit -> its final status is stored -> its containers and files go
//     -> it is deleted from the API server, if it is to be -> its task may end
#pragma once

#include "executor/api/pod_writes.h"
#include "executor/lifecycle/facts.h"
#include "executor/pods/assignment.h"
#include "executor/tasks/next_update.h"

namespace minion::executor {

// For an assignment that has a stop. A deadline only ever comes nearer.
Halt halt_for(const Assignment& assignment, const std::optional<Halt>& earlier, WallTime now);

// How far one pod has come, for the length of one look at it.
struct Closing {
  const Assignment& assignment;
  const kube::PodStatus& status;
  const std::vector<Container>& containers;
  bool files_removed = false;

  bool has_ended() const;
  PodWrites::Wanted wanted_in_api() const;

  // For both, `recorded` says that the API server has all that is wanted of it.
  bool may_be_cleared(bool recorded) const;
  PodProgress progress(bool recorded) const;
};

}  // namespace minion::executor
