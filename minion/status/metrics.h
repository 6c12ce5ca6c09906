// A minion's status, for Prometheus. docs/monitoring.md lists the metrics.
#pragma once

#include "common/base/metrics.h"
#include "common/base/task.h"

namespace minion::status {

// Takes an instance as describe() gives it, and reads its processes' usage from /proc.
void add_metrics(Metrics& metrics, JsonView instance);

// For a child: the text of the minion that supervises it.
Task<Result<std::string>> metrics_of_parent(Loop& loop, std::string runtime_dir);

}  // namespace minion::status
