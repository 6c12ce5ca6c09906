#include "executor/server/meter.h"

#include <unistd.h>

#include <set>

#include "cgroups/tree.h"
#include "cgroups/usage.h"

namespace minion::executor::server {

Meter::Meter(const Site& site) : site_(site), layout_(cgroups::read_layout()) {}

Task<NodeUsage> Meter::read() {
  NodeUsage usage{site_.node_name};
  Samples next;
  usage.machine =
      sample_machine(read_file("/proc/stat").value_or(""), read_file("/proc/meminfo").value_or(""),
                     Duration(1s) / sysconf(_SC_CLK_TCK), WallClock::now());
  if (usage.machine) add_rate("", *usage.machine, next);

  const std::vector<NodePod> pods = site_.pods();
  std::set<std::string> named;
  for (const NodePod& pod : pods) {
    PodUsage measured{pod.pod->meta};
    for (const Container& container : site_.runtime.containers(pod.pod->meta.uid)) {
      if (container.state != Container::State::kRunning) continue;
      auto sample = sample_container(container);
      usage.complete = usage.complete && sample.has_value();
      if (!sample) continue;
      add_rate(container.id.str(), *sample, next);
      measured.add(*sample);
      if (container.identity.is_sandbox()) continue;
      measured.containers.emplace_back(container.identity.name, *sample);
    }
    // Prometheus refuses a series that comes twice, as for a pod and the one that it replaces.
    if (!measured.containers.empty() && named.insert(measured.meta.key()).second) {
      usage.pods.push_back(std::move(measured));
    }
    // The kernel is slow to add up a cgroup's memory, and there may be hundreds.
    co_await sleep(site_.loop, 0s);
  }
  earlier_ = std::move(next);
  co_return usage;
}

std::optional<Sample> Meter::sample_container(const Container& container) const {
  const std::string cgroup = site_.runtime.locate(container.id).cgroup;
  if (!layout_ || cgroup.empty()) return std::nullopt;
  const cgroups::Usage used = cgroups::read_usage(*layout_, cgroup);
  if (!used.cpu || !used.memory) return std::nullopt;
  return Sample{WallClock::now(), container.started, *used.cpu, *used.memory, used.memory_limit};
}

void Meter::add_rate(const std::string& key, Sample& sample, Samples& next) const {
  const auto found = earlier_.find(key);
  next[key] =
      measure_rate(sample, found != earlier_.end() ? std::optional(found->second) : std::nullopt);
}

}  // namespace minion::executor::server
