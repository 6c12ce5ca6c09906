// Clears up after the Mesos instances that have died on this host.
//
// Mesos kills such an instance's processes. It knows nothing of the runtime's records, the volumes,
// or the cgroups that the runtime made in other hierarchies. An instance without Mesos is never
// swept, since its pods are meant to outlive it.
#pragma once

#include <vector>

#include "cgroups/tree.h"
#include "common/base/task.h"
#include "executor/runtime/labels.h"

namespace minion::executor {

// What a sweep needs of a runtime: the containers of other instances than this one.
class HostContainers {
 public:
  struct Entry {
    ContainerId id;
    Owner owner;
  };

  virtual ~HostContainers() = default;

  virtual const std::string& socket() const = 0;
  virtual Task<Result<std::vector<Entry>>> list_under_mesos() = 0;
  // Fails with kUnavailable if the runtime does not answer.
  virtual Task<Result<>> remove(ContainerId id) = 0;
};

// Records a Mesos instance in the runtime directory, so that it is swept even if it dies with no
// container.
Result<> register_for_sweeping(const Owner& owner);

// Fails only if the runtime does not answer. What cannot be removed is logged, and left for the
// next sweep.
Task<Result<>> sweep(Loop& loop, HostContainers& runtime, const Result<cgroups::Tree>& tree,
                     Instance self);

}  // namespace minion::executor
