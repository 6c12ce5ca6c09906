// Kills in the kernel's place, for containers and pods that are held by OverMemory::kThrottle.
#pragma once

#include <map>

#include "cgroups/memory_guard.h"
#include "cgroups/tree.h"
#include "executor/runtime/containment/record.h"

namespace minion::executor {

class OomKiller {
 public:
  // `on_kill` is called just before each kill.
  OomKiller(Loop& loop, const cgroups::Tree& tree, std::function<void(const ContainerId&)> on_kill);

  // Watches a running container and its pod. Call it again whenever their limits change.
  void watch(const ContainerRecord& record);
  void forget(const ContainerId& id);

  bool is_over_limit(const std::string& cgroup) const;

 private:
  struct Watched {
    std::string cgroup;
    std::string pod;
    bool killed = false;
  };

  void watch_cgroup(const std::string& cgroup);
  void relieve(const std::string& cgroup);

  const cgroups::Tree& tree_;
  std::function<void(const ContainerId&)> on_kill_;
  std::map<ContainerId, Watched> containers_;
  cgroups::MemoryGuard guard_;
};

}  // namespace minion::executor
