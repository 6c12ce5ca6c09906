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

struct PodUsage {
  kube::Meta meta;
  std::vector<std::pair<std::string, Sample>> containers;
  Sample total;  // With the container that holds its namespaces.

  void add(const Sample& sample);
};

struct NodeUsage {
  std::string name;
  std::optional<Sample> machine;
  std::vector<PodUsage> pods;
  bool complete = true;  // Whether each running container could be read.
};

// Takes /proc/stat and /proc/meminfo, since cgroup v2's root counts no memory.
std::optional<Sample> sample_machine(std::string_view stat, std::string_view meminfo,
                                     Duration clock_tick, WallTime now);

// Sets the rate of `sample`, over the time since `earlier` or else since its start. Gives what to
// pass as `earlier` next time.
Sample measure_rate(Sample& sample, const std::optional<Sample>& earlier);

std::string resource_metrics(const NodeUsage& usage);
Json stats_summary(const NodeUsage& usage);

}  // namespace minion::executor::server
