// Finds the directories in which pods can write, and has them measured off the loop.
#pragma once

#include "executor/eviction/disk_usage.h"
#include "executor/eviction/evictor.h"

namespace minion::executor::eviction {

// What a pod had on disk when it was last measured. The places have no paths.
struct Measurement {
  WallTime at;
  std::vector<Place> places;
};

class DiskSurvey {
 public:
  // `on_found` is called when volume_file_systems() has grown.
  DiskSurvey(Evictor& evictor, Callback on_found)
      : evictor_(evictor), on_found_(std::move(on_found)) {}

  // Follows the pods that come and go.
  void sync();

  // The local file systems in which pods have a writable hostPath or claim.
  std::map<dev_t, std::string> volume_file_systems() const;

  enum class Purpose {
    kLimits,   // Leaves out the host's paths and the open files.
    kRanking,  // Leaves out the host's paths.
    kGrowth,   // Never waits for the runtime.
  };
  // It gives up, with no pods, if the host does not answer.
  Task<DiskUsage> measure(std::vector<kube::Uid> pods, Purpose purpose, Duration allowed);
  // What measure() last found for the purpose kLimits, or null.
  const Measurement* latest(const kube::Uid& pod) const;
  // What each killable pod creates on the file system of `path` in a short while, less what it
  // removes. The empty UID stands for everybody else.
  Task<std::map<kube::Uid, std::int64_t>> count_new_files(std::string path, Duration allowed);

  void set_layers_device(dev_t device) { layers_device_ = device; }

 private:
  struct HostPaths {
    std::vector<FileSystemIdentity> found;
    Job finding;
  };

  Task<> find_host_paths(PodPointer pod);
  PodDiskUsage places_of(const kube::Uid& pod, Purpose purpose) const;
  Task<> ask_runtime(kube::Uid pod, PodDiskUsage& usage);
  void remember(const DiskUsage& usage, WallTime at);

  Evictor& evictor_;
  Callback on_found_;
  dev_t layers_device_ = 0;
  std::map<kube::Uid, HostPaths> host_paths_;
  std::map<kube::Uid, Measurement> latest_;
  log::ThrottledWarning creations_problem_{"watching for new files"};
};

}  // namespace minion::executor::eviction
