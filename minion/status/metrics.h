// A minion's status, for Prometheus. docs/monitoring.md lists the metrics.
#pragma once

#include "common/base/metrics.h"
#include "common/base/task.h"
#include "minion/status/instance.h"

namespace minion::status {

// Also reads the usage of the instance's processes from /proc.
void add_metrics(Metrics& metrics, const Instance& instance);

// For a child: the metrics of the minion that supervises it, as text.
Task<Result<std::string>> metrics_of_parent(Loop& loop, std::string runtime_dir);

}  // namespace minion::status
