// Watches one of the two things that pods' processes take, memory or pids, and evicts pods when it
// runs short on the machine or in a cgroup that holds them all.
#pragma once

#include "executor/eviction/evictor.h"

namespace minion::executor::eviction {

class ProcessMonitor {
 public:
  ProcessMonitor(Evictor& evictor, Resource resource)
      : evictor_(evictor), resource_(resource), next_look_(evictor.node().loop) {}

  // `pods_cgroup` holds the pods, and is empty if none does.
  void watch(std::string pods_cgroup);
  // A new pod must not start under limits that were read seconds ago.
  void pods_changed();
  // What the pods may use together. Zero is no bound.
  void set_allocatable(Bytes memory) { allocatable_ = memory; }

 private:
  struct Victim {
    TimePoint evicted;
    // A volume in memory outlasts the pod's cgroup, so this much counts until its files have gone.
    std::int64_t in_volumes = 0;
  };

  void look();
  std::vector<Observation> observe();
  std::int64_t usage_of(const kube::Uid& pod) const;
  std::int64_t about_to_be_freed();
  void evict_one(const Observation& shortage);

  Evictor& evictor_;
  Resource resource_;
  std::string pods_cgroup_;
  Bytes allocatable_;
  std::map<std::string, Trend> trends_;  // By source.
  std::map<kube::Uid, Victim> victims_;  // Those that may still hold some.
  TimePoint looked_at_;
  TimePoint next_attempt_;
  Timer next_look_;
};

}  // namespace minion::executor::eviction
