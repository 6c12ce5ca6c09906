// What the node and its containers use, as /metrics/resource and /stats/summary tell it. No I/O.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/units.h"
#include "common/kube/meta.h"

namespace minion::executor::server {

struct Sample {
  WallTime at;
  WallTime started;
  Duration cpu{};
  Bytes working_set;
  std::optional<Bytes> memory_limit;
  std::int64_t nanocores = 0;
};

struct PodStats {
  kube::Meta meta;
  std::vector<std::pair<std::string, Sample>> containers;
  Sample total;  // It includes the sandbox's container.

  void add(const Sample& sample);
};

struct NodeStats {
  std::string name;
  std::optional<Sample> machine;
  std::vector<PodStats> pods;
  bool complete = true;  // Whether each running container could be read.
};

// Takes /proc/stat and /proc/meminfo, since cgroup v2's root counts no memory.
std::optional<Sample> sample_machine(std::string_view stat, std::string_view meminfo,
                                     Duration clock_tick, WallTime now);

// Sets the CPU rate of `sample`, measured since `earlier` or else since its start. Within a second
// of `earlier` it repeats that one's rate. Gives the sample to pass as `earlier` next time.
Sample measure_rate(Sample& sample, const std::optional<Sample>& earlier);

std::string resource_metrics(const NodeStats& usage);
Json stats_summary(const NodeStats& usage);

}  // namespace minion::executor::server
