// What `roll` and its dry run read from a Node and its pods.
#pragma once

#include "scheduler/commands/operation.h"
#include "scheduler/model/pod.h"
#include "scheduler/model/upgrade_plan.h"

namespace minion::scheduler {

struct RollOptions {
  int max_unavailable = 1;
  Duration timeout = 30min;
  bool force = false;
  bool evict = false;
  bool dry_run = false;
};

// `current` is the revision that the leader starts.
bool is_outdated(const Node& node, const mesos::ExecutorId& current);

// Nothing until the leader has heard from the node's minion.
std::optional<NodeUpgrade> upgrade_of(const Node& node, const mesos::ExecutorId& current);

// Whether the node is known to be upgraded by eviction.
bool is_to_be_evicted(const Node& node, const mesos::ExecutorId& current,
                      const RollOptions& options);

Task<Result<std::vector<Pod>>> pods_to_evict(Operation& operation, std::string node);

// Why these pods keep their node from being upgraded by eviction, if they do.
std::optional<std::string> reason_to_spare(const std::vector<Pod>& pods,
                                           const RollOptions& options);

// `roll --dry-run`.
Task<Result<>> show_roll(Operation& operation, RollOptions options);

}  // namespace minion::scheduler
