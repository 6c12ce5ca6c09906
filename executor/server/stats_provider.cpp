#include "executor/server/stats_provider.h"

#include <unistd.h>

#include <set>

#include "cgroups/tree.h"
#include "cgroups/usage.h"

namespace minion::executor::server {

StatsProvider::StatsProvider(const HandlerContext& context)
    : context_(context), layout_(cgroups::read_layout()) {}

Task<NodeStats> StatsProvider::read() {
  NodeStats usage{context_.node_name};
  Samples next;
  usage.machine =
      sample_machine(read_file("/proc/stat").value_or(""), read_file("/proc/meminfo").value_or(""),
                     Duration(1s) / sysconf(_SC_CLK_TCK), context_.loop.wall_time());
  if (usage.machine) add_rate("", *usage.machine, next);

  const std::vector<NodePod> pods = context_.pods();
  std::set<std::string> named;
  for (const NodePod& pod : pods) {
    PodStats measured{pod.pod->meta};
    for (const Container& container : context_.runtime.observed().of(pod.pod->meta.uid)) {
      if (container.state != Container::State::kRunning) continue;
      auto sample = sample_container(container);
      usage.complete = usage.complete && sample.has_value();
      if (!sample) continue;
      add_rate(container.id.str(), *sample, next);
      measured.add(*sample);
      if (container.identity.is_sandbox()) continue;
      measured.containers.emplace_back(container.identity.name, *sample);
    }
    // A pod and the one that replaces it may share a name, and Prometheus refuses a repeated
    // series.
    if (!measured.containers.empty() && named.insert(measured.meta.key()).second) {
      usage.pods.push_back(std::move(measured));
    }
    // The kernel is slow to add up a cgroup's memory, and there may be hundreds of cgroups, so the
    // loop gets a turn after each pod.
    co_await sleep(context_.loop, 0s);
  }
  earlier_ = std::move(next);
  co_return usage;
}

std::optional<Sample> StatsProvider::sample_container(const Container& container) const {
  const std::string cgroup = context_.runtime.locate(container.id).cgroup;
  if (!layout_ || cgroup.empty()) return std::nullopt;
  const cgroups::Usage used = cgroups::read_usage(*layout_, cgroup);
  if (!used.cpu || !used.memory) return std::nullopt;
  return Sample{context_.loop.wall_time(), container.started, *used.cpu, *used.memory,
                used.memory_limit};
}

void StatsProvider::add_rate(const std::string& key, Sample& sample, Samples& next) const {
  const auto found = earlier_.find(key);
  next[key] =
      measure_rate(sample, found != earlier_.end() ? std::optional(found->second) : std::nullopt);
}

}  // namespace minion::executor::server
