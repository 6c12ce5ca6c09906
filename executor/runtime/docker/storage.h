// Finds Docker's directories on the host.
#pragma once

#include "executor/runtime/docker/api/storage_calls.h"
#include "executor/runtime/docker/engine.h"

namespace minion::executor::docker {

// The upperdir of the overlay that is a process's root, from its /proc/PID/mountinfo, or nothing.
std::string upper_dir_of_root(std::string_view mountinfo);

class DockerStorage final : public Storage {
 public:
  explicit DockerStorage(Engine& engine) : engine_(engine) {}

  std::vector<std::string> directories() const override;
  ContainerFiles files_of(const ContainerId& id) const override;
  Task<Result<Bytes>> measure_writable_layer(ContainerId id) override {
    return calls_.size_of_writable_layer(id.str());
  }
  Task<Result<Bytes>> measure_images() override { return calls_.size_of_images(); }

 private:
  Engine& engine_;
  api::StorageCalls calls_{engine_.client};
  mutable std::string snapshots_dir_;
};

}  // namespace minion::executor::docker
