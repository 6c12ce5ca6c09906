// What pods request, use and hold of Mesos's resources, for the page and the metrics.
#pragma once

#include "common/base/metrics.h"
#include "scheduler/core/core.h"

namespace minion::scheduler {

struct Holding {
  contract::CpuAndMemory request;                // What a task for it would be launched with now.
  contract::CpuAndMemory held;                   // By its tasks.
  std::optional<Bytes> memory_use;               // Absent if its executor has not reported it.
  std::optional<contract::CpuAndMemory> wanted;  // What its executor asks for on top.

  // How much more memory it holds or uses than it requests. It may be negative.
  Bytes memory_excess() const {
    return std::max(held.memory, memory_use.value_or(Bytes())) - request.memory;
  }
  Json encode() const;
};

// `task` is the pod's own.
Holding holding_of_pod(const Core& core, const Pod& pod, const TrackedTask& task);
// The agent must have an executor.
Holding holding_of_minion(const Core& core, const TrackedAgent& agent);

// The extension tasks of the whole cluster. It names no pod.
Json encode_extension_totals(const Core& core);

// The sums over pods for each role, and if `by_namespace` for each namespace too.
void add_holdings(const Core& core, bool by_namespace, Metrics& metrics);

}  // namespace minion::scheduler
