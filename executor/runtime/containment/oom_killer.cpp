#include "executor/runtime/containment/oom_killer.h"

#include <algorithm>

#include "cgroups/usage.h"
#include "common/base/log.h"

namespace minion::executor {

OomKiller::OomKiller(Loop& loop, const cgroups::Tree& tree,
                     std::function<void(const ContainerId&)> on_kill)
    : tree_(tree),
      on_kill_(std::move(on_kill)),
      guard_(loop, tree.layout(), [this](const std::string& cgroup) { relieve(cgroup); }) {}

void OomKiller::watch(const ContainerRecord& record) {
  if (record.cgroup_plan.over_memory != cgroups::OverMemory::kThrottle || record.is_sandbox()) {
    return;
  }
  containers_.try_emplace(record.container.id, Watched{record.cgroup(), record.placement.pod});
  watch_cgroup(record.cgroup());
  if (!record.placement.pod.empty()) watch_cgroup(record.placement.pod);
}

void OomKiller::forget(const ContainerId& id) {
  const auto gone = containers_.extract(id);
  if (!gone) return;
  for (const std::string& cgroup : {gone.mapped().cgroup, gone.mapped().pod}) {
    const auto needs = [&](const auto& entry) {
      return entry.second.cgroup == cgroup || entry.second.pod == cgroup;
    };
    if (std::ranges::none_of(containers_, needs)) guard_.forget(cgroup);
  }
}

bool OomKiller::is_over_limit(const std::string& cgroup) const {
  const auto limit = cgroups::read_memory_limit(tree_.layout(), cgroup);
  return limit && cgroups::exceeds_limit(tree_.layout(), cgroup, *limit);
}

void OomKiller::watch_cgroup(const std::string& cgroup) {
  guard_.forget(cgroup);
  if (const auto limit = cgroups::read_memory_limit(tree_.layout(), cgroup)) {
    guard_.watch(cgroup, *limit);
  }
}

// A pod loses one container at a time: one that is over its own limit, or else the largest.
void OomKiller::relieve(const std::string& cgroup) {
  decltype(containers_)::value_type* victim = nullptr;
  std::pair<bool, Bytes> worst;
  for (auto& entry : containers_) {
    const Watched& each = entry.second;
    if ((each.cgroup != cgroup && each.pod != cgroup) || !tree_.has_processes(each.cgroup))
      continue;
    // The last victim has not given its memory back yet.
    if (each.killed && each.pod == cgroup) return watch_cgroup(cgroup);
    const auto memory = cgroups::read_memory(tree_.layout(), each.cgroup);
    const std::pair rank(is_over_limit(each.cgroup), memory ? memory->resident : Bytes());
    if (victim != nullptr && rank <= worst) continue;
    victim = &entry;
    worst = rank;
  }
  if (victim == nullptr) return;
  auto& [id, watched] = *victim;
  if (!std::exchange(watched.killed, true)) {
    log::info("killing container {:.12}, since {} stays over its memory limit", id.str(),
              worst.first ? "it" : "its pod");
    on_kill_(id);
  }
  tree_.kill_all(watched.cgroup);
  if (watched.pod == cgroup) watch_cgroup(cgroup);
}

}  // namespace minion::executor
