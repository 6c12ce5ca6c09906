// Clears up after the Mesos instances that have died on this host.
//
// Mesos kills such an instance's processes. It knows nothing of the runtime's records, the secrets
// and mounts, or the cgroups that the runtime made in other hierarchies. A sweep removes those, and
// completes the containers' logs. It removes no pod's files on disk, since only a minion of the
// same node can tell whether the pod still exists. An instance without Mesos is never swept, since
// its pods are meant to outlive it.
#pragma once

#include <vector>

#include "cgroups/tree.h"
#include "common/base/task.h"
#include "executor/runtime/labels.h"
#include "executor/runtime/options.h"

namespace minion::executor {

// What a sweep needs of a runtime: the containers of other instances than this one.
class HostContainers {
 public:
  struct Entry {
    ContainerId id;
    Owner owner;
    ContainerIdentity identity;
    bool runs = false;
  };

  virtual ~HostContainers() = default;

  virtual const std::string& socket() const = 0;
  virtual Task<Result<std::vector<Entry>>> list_under_mesos() = 0;
  // Ends the container, and writes to its log's files whatever they still lack.
  virtual Task<> finish_log(Entry container) = 0;
  // Fails with kUnavailable if the runtime does not answer.
  virtual Task<Result<>> remove(ContainerId id) = 0;
};

// Records a Mesos instance in the runtime directory, so that it is swept even if it dies with no
// container.
Result<> register_for_sweeping(const Owner& owner);

// Fails only if the runtime does not answer. What cannot be removed is logged, and left for the
// next sweep. It also removes the logs of pods whose directories somebody else has removed.
Task<Result<>> sweep(Loop& loop, HostContainers& runtime, const Result<cgroups::Tree>& tree,
                     Instance self, PodLogOptions logs);

}  // namespace minion::executor
