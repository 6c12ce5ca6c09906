// What follows from the pods' usage of disk: who is over a limit, what an eviction would free, and
// who is filling a file system. No I/O.
#pragma once

#include <optional>
#include <set>

#include "common/kube/pod_spec.h"
#include "executor/eviction/disk_usage.h"
#include "executor/eviction/observation.h"

namespace minion::executor::eviction {

// Whether it has a limit of ephemeral storage, or an emptyDir on disk with a sizeLimit.
bool has_storage_limits(const kube::PodSpec& pod);

// Whether the place counts towards its pod's ephemeral storage.
bool is_ephemeral_storage(const Place& place);

struct LimitVerdict {
  std::optional<std::string> breach;  // In a kubelet's words.
  Bytes headroom{INT64_MAX};          // What the pod can add before it may pass a limit.
  Bytes total;
};
LimitVerdict check_storage_limits(const kube::PodSpec& pod, const PodDiskUsage& usage);

// The bytes or inodes that evicting the pod frees on that device. A pod whose directories nest too
// deep to be measured counts as larger than any other.
std::int64_t freed_by_eviction(const PodDiskUsage& usage, Resource resource, dev_t device);

// The bytes of each running container's writable layer and log.
std::map<std::string, std::int64_t> usage_by_container(const PodDiskUsage& usage);

// What the pods had on disk at one moment, and what a file system had left.
struct DiskSample {
  TimePoint time;
  std::int64_t available = 0;
  DiskUsage pods;
};

// A pod's growth is judged only over a fall of at least this much, so that a few blocks prove
// nothing.
std::int64_t telling_fall(const Observation& seen);

// The pods that took the bytes which the file system lost between the samples.
std::set<kube::Uid> find_writers(const DiskSample& before, const DiskSample& after, dev_t device);

// The pods that are taking the inodes, by DiskSurvey::count_new_files().
std::set<kube::Uid> find_makers_of_files(std::map<kube::Uid, std::int64_t> new_files);

}  // namespace minion::executor::eviction
