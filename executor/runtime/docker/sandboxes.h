// Pod sandboxes in Docker. Each is a container of the pause image, whose namespaces the pod's other
// containers join.
#pragma once

#include "executor/runtime/docker/engine.h"
#include "executor/runtime/docker/pause_image.h"

namespace minion::executor::docker {

class DockerSandboxes final : public Sandboxes {
 public:
  explicit DockerSandboxes(Engine& engine) : engine_(engine), pause_image_(engine.client) {}

  Task<SandboxResult> run(SandboxConfig config) override;
  Task<Result<>> remove(ContainerId id) override;
  Task<Result<>> set_limits(ContainerId sandbox, ContainerLimits limits) override {
    return engine_.set_limits(std::move(sandbox), limits);
  }

 private:
  Task<Result<>> create_and_start(SandboxConfig config);

  Engine& engine_;
  PauseImage pause_image_;
};

// Docker reports a host port that is in use only in words, which differ between its versions.
std::optional<int> find_port_in_use(std::string_view message,
                                    const std::vector<kube::ContainerPort>& ports);

}  // namespace minion::executor::docker
