// Reads the figures that the kernel keeps in cgroups and in /proc. It takes long enough to belong
// off the loop, and it never waits for a disk.
#pragma once

#include "cgroups/layout.h"
#include "executor/runtime/runtime.h"
#include "executor/stats/stats.h"

namespace minion::executor::stats {

// Where to look for one pod's figures.
struct PodPlaces {
  PodReference pod;
  bool superseded = false;
  bool host_network = false;
  WallTime started;
  struct OfContainer {
    ContainerStats container;  // Of its sample, only the time of the start is set.
    Runtime::Location location;
  };
  std::vector<OfContainer> running;
  std::vector<ContainerStats> oom_killed;
};

// Without `detailed` it reads only what is used of CPU and memory. `layout` is null on a host
// without cgroups.
NodeStats read_kernel_figures(const cgroups::Layout* layout, const std::vector<PodPlaces>& pods,
                              bool detailed);

}  // namespace minion::executor::stats
