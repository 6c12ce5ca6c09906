// One pod's files on the host: its volumes, and the files that its containers find in /etc.
#pragma once

#include "executor/inputs/api_inputs.h"
#include "executor/inputs/atomic_dir.h"
#include "executor/inputs/names.h"
#include "executor/runtime/instance.h"

namespace minion::executor {

class PodVolumes {
 public:
  // `api` is null on a node that has no API server.
  PodVolumes(Loop& loop, const Instance& instance, const kube::Uid& pod, ApiInputs* api);

  // Makes each volume that a container mounts, or brings it up to date.
  Task<Result<>> set_up(PodContext context) { return provide(std::move(context), true); }

  // Brings the projected volumes up to date, and leaves the others alone.
  Task<Result<>> refresh(PodContext context) { return provide(std::move(context), false); }

  Result<> write_name_files(const PodContext& context, const ClusterDns& cluster,
                            const std::string& node_resolv_conf);

  // What one attempt of a container mounts, an empty file for its termination message included.
  Result<std::vector<Mount>> mounts(const kube::Pod& pod, const kube::Container& container,
                                    int attempt) const;

  // The last 4 KiB of that file. It is kept for a container's two latest attempts.
  std::string termination_message(std::string_view container, int attempt) const;

  // Needs no set-up before it.
  Task<Result<>> tear_down();

 private:
  Task<Result<>> provide(PodContext context, bool all);
  std::string path_of(const kube::Volume& volume) const;
  Task<Result<FileSet>> project(PodContext context, kube::Volume volume);

  Loop& loop_;
  std::string disk_dir_;
  std::string memory_dir_;
  bool bounded_;  // Under Mesos the memory directory is charged to the executor.
  ApiInputs* api_;
  std::map<std::string, Token> tokens_;  // By "VOLUME/PATH".
};

// The pods that have files, whoever made them.
std::vector<kube::Uid> pods_with_files(const Instance& instance);

}  // namespace minion::executor
