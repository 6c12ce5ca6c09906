// Watches the space and the inodes of every file system that pods can fill, and of the agent's.
//
// A shortage is relieved in a kubelet's way: first by removing what no pod needs, then by evicting
// pods in order, one at a time. That takes seconds, in which a pod can write gigabytes. So while a
// file system loses space fast, the pods are also measured again and again, and one that is filling
// it is killed as soon as the threshold is met.
#pragma once

#include <set>

#include "executor/eviction/image_collector.h"
#include "executor/eviction/storage_limits.h"
#include "executor/eviction/writer_watch.h"

namespace minion::executor::eviction {

class DiskMonitor {
 public:
  DiskMonitor(Evictor& evictor, ImageCollector& images);

  // Finds the node's file systems again, and looks at them.
  void watch();
  // Follows the pods that come and go.
  void sync();

  DiskSurvey& survey() { return survey_; }
  // Whether the survey's figures of the pod stay recent without anybody's asking.
  bool measures_regularly(const kube::Uid& pod) const { return limits_.watches(pod); }

 private:
  struct FileSystem {
    std::string path;
    bool is_nodefs = false;
    bool is_imagefs = false;
    bool has_pod_directories = false;

    // Otherwise only volumes lie on it, and no eviction frees any of it.
    bool is_nodes() const { return is_nodefs || is_imagefs; }
  };
  using Key = std::pair<dev_t, Resource>;

  // What is known of one resource of one file system.
  struct Gauge {
    FileSystem file_system;
    Observation latest;
    Trend trend;
    WriterWatch writers;
    TimePoint next_sample;
    TimePoint next_relief;
    Job sampling;
    Job relieving;
  };

  void look();
  void look_soon();
  void read_gauges();
  void follow_writers(const Key& key, Gauge& gauge);
  Task<> sample_and_stop_writers(Key key);
  bool may_evict_in_order(const Gauge& gauge);
  Task<> relieve(Key key);
  Task<> reclaim(Key key);
  // Reads what is left now.
  const Observation& refresh(const Key& key);
  bool is_short(const Key& key) { return refresh(key).met(); }
  void evict(const kube::Uid& pod, const Observation& shortage, const PodDiskUsage& usage,
             Evictor::Cause cause);

  Evictor& evictor_;
  ImageCollector& images_;
  DiskSurvey survey_;
  StorageLimits limits_;
  std::vector<std::string> store_dirs_;
  std::map<dev_t, FileSystem> of_node_;
  Timer next_look_;
  std::map<Key, Gauge> gauges_;
};

}  // namespace minion::executor::eviction
