// One pod's files on the host: its volumes, and the files that its containers find in /etc.
#pragma once

#include "executor/instance/instance.h"
#include "executor/pods/config/dns.h"
#include "executor/runtime/types.h"
#include "executor/volumes/external_volumes.h"
#include "executor/volumes/projection.h"
#include "executor/volumes/removal.h"

namespace minion::executor {

class PodVolumes {
 public:
  // `api` is null on a node that has no API server.
  PodVolumes(Loop& loop, const Instance& instance, std::string runtime_socket, const kube::Uid& pod,
             VolumeManager& manager, ApiInputs* api);

  // Makes each volume that a container mounts, or brings it up to date.
  Task<Result<>> set_up(PodContext context);

  // Brings the projected volumes up to date, and has the mounted ones maintained.
  Task<Result<>> refresh(PodContext context);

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

  Task<Result<std::vector<Device>>> devices(const PodContext& context,
                                            const kube::Container& container);

  // Call it once the runtime has started the container, or has failed to. The host's copy of a tree
  // that is recursively read-only would gain every mount that is later made in that tree.
  Task<Result<>> unpin_read_only_trees(const kube::Container& container);

  // That of an external volume is empty until the volume has been looked up.
  std::string path_of(const kube::Volume& volume) const;
  const ExternalVolumes& external() const { return external_; }

  // The last 4 KiB of that file. It is kept for a container's two latest attempts.
  std::string termination_message(std::string_view container, int attempt) const;

  // It may be called without set_up(). Afterwards nothing can be set up again. It only begins to
  // unmount what the VolumeManager has mounted.
  Task<Result<>> tear_down(Removal removal);

 private:
  using Work = PodLock::Work;

  Task<Result<>> provide(const PodContext& context, const kube::Volume& volume);
  Task<Result<>> write_projected(const PodContext& context, const kube::Volume& volume);
  Task<Result<const kube::Volume*>> make_ready(const PodContext& context, const std::string& name,
                                               bool as_device);
  Task<Result<Mount>> prepare_mount(const PodContext& context, const kube::VolumeMount& wanted,
                                    std::string label, const StringMap& variables);
  Task<Result<>> pin_sub_path(const std::string& volume, const std::string& sub_path,
                              const std::string& point);
  Task<Result<>> pin_read_only_tree(const std::string& volume, const std::string& stem,
                                    const std::shared_ptr<std::string>& copy);

  Loop& loop_;
  kube::Uid pod_;
  std::string disk_dir_;
  std::string memory_dir_;
  bool bounded_;  // Under Mesos the memory directory is charged to the executor.
  VolumeManager& manager_;
  PodLock lock_;
  Projector projector_;
  ExternalVolumes external_;
  // When each projected directory's files were gathered. It is used only under the lock.
  std::shared_ptr<std::map<std::string, TimePoint>> projected_at_;
  std::map<std::string, Bytes> secret_sizes_;
};

// The pods that have secrets, mounts or checkpoints in this minion's memory directory.
std::vector<kube::Uid> pods_with_files(const Instance& instance);

}  // namespace minion::executor
