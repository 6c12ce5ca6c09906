// One pod's files on the host: its volumes, and the files that its containers find in /etc.
#pragma once

#include "executor/instance/instance.h"
#include "executor/pods/config/dns.h"
#include "executor/runtime/types.h"
#include "executor/volumes/projection.h"
#include "executor/volumes/removal.h"

namespace minion::executor {

class PodVolumes {
 public:
  // `api` is null on a node that has no API server.
  PodVolumes(Loop& loop, const Instance& instance, std::string runtime_socket, const kube::Uid& pod,
             ApiInputs* api);

  // Makes each volume that a container mounts, or brings it up to date.
  Task<Result<>> set_up(PodContext context) { return provide_each(std::move(context), true); }

  // Brings the projected volumes up to date, and leaves the others alone.
  Task<Result<>> refresh(PodContext context) { return provide_each(std::move(context), false); }

  // When refresh() must next be called for a token's sake.
  WallTime next_renewal() const { return projector_.next_renewal(); }

  // Returns what has been left out of resolv.conf.
  Result<std::vector<std::string>> write_name_files(const PodContext& context,
                                                    const ClusterDns& cluster,
                                                    const std::string& node_resolv_conf);

  // What one attempt of a container mounts, an empty file for its termination message included.
  // `variables` are its environment. The arguments must outlive the task.
  Task<Result<std::vector<Mount>>> mounts(const PodContext& context,
                                          const kube::Container& container, int attempt,
                                          const StringMap& variables);

  // Call it once the runtime has started the container, or has failed to. The host's copy of a tree
  // that is recursively read-only would gain every mount that is later made in that tree.
  Task<Result<>> unpin_read_only_trees(const kube::Container& container);

  std::string path_of(const kube::Volume& volume) const;

  // The last 4 KiB of that file. It is kept for a container's two latest attempts.
  std::string termination_message(std::string_view container, int attempt) const;

  // It may be called without set_up(). Afterwards nothing can be set up again.
  Task<Result<>> tear_down(Removal removal);

 private:
  using Work = std::function<Result<>()>;
  struct BackgroundState;

  Task<Result<>> provide_each(PodContext context, bool all);
  Task<Result<>> look_up_claim(const PodContext& context, const kube::Volume& volume);
  Task<Result<>> provide(const PodContext& context, const kube::Volume& volume);
  Task<Result<>> write_projected(const PodContext& context, const kube::Volume& volume);
  Task<Result<Mount>> prepare_mount(const PodContext& context, const kube::VolumeMount& wanted,
                                    std::string label, const StringMap& variables);
  Task<Result<>> look_for(const kube::Volume& volume);
  Task<Result<>> pin_sub_path(const std::string& volume, const std::string& sub_path,
                              const std::string& point);
  Task<Result<>> pin_read_only_tree(const std::string& volume, const std::string& stem,
                                    const std::shared_ptr<std::string>& copy);
  bool is_pods_own(const kube::Volume& volume) const;

  // Each runs the work in the background, under a lock, so that one piece of the pod's runs at a
  // time.
  Task<Result<>> run_locked(Work work);
  Task<Result<>> run_in_runtime_namespace(Work work);

  Loop& loop_;
  std::string disk_dir_;
  std::string memory_dir_;
  std::string runtime_socket_;
  bool bounded_;  // Under Mesos the memory directory is charged to the executor.
  ApiInputs* api_;
  Projector projector_;
  std::shared_ptr<BackgroundState> shared_;
  // By the volume's name in the pod.
  std::map<std::string, kube::PersistentVolume> claimed_;
  std::map<std::string, Bytes> secret_sizes_;
};

// Whether any container mounts it. No other volume is made.
bool is_mounted(const kube::PodSpec& pod, const kube::Volume& volume);

// The pods that have secrets, mounts or checkpoints in this minion's memory directory.
std::vector<kube::Uid> pods_with_files(const Instance& instance);

}  // namespace minion::executor
