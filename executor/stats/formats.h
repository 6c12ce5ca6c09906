// The figures under the names, labels and units that a kubelet gives them. A document refers to
// the argument that it was made from, which must outlive it. No I/O.
#pragma once

#include "executor/pods/probes/probe_counts.h"
#include "executor/stats/document.h"
#include "executor/stats/stats.h"

namespace minion::executor::stats {

struct PodProbeStats {
  PodReference pod;
  ProbeCounts counts;
};

Document resource_metrics(const NodeStats& node);                // /metrics/resource
Document cadvisor_metrics(const NodeStats& node);                // /metrics/cadvisor
Document probe_metrics(const std::vector<PodProbeStats>& pods);  // /metrics/probes
Document claim_metrics(const ClaimStats& claims);                // A part of /metrics.
Document summary(const NodeStats& node);                         // /stats/summary

}  // namespace minion::executor::stats
