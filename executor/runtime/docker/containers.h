// Creates, starts, stops and removes containers in Docker.
#pragma once

#include "executor/runtime/docker/engine.h"
#include "executor/runtime/docker/image_accounts.h"

namespace minion::executor::docker {

class DockerContainers final : public Containers {
 public:
  DockerContainers(Engine& engine, ImageAccounts& accounts)
      : engine_(engine), image_accounts_(accounts) {}

  bool has_app_armor() const override { return engine_.info.has_app_armor; }
  Task<Result<ContainerId>> create(ContainerConfig config) override;
  Task<Result<>> start(ContainerId id) override;
  Task<Result<>> stop(ContainerId id, Duration grace) override;
  Task<Result<>> remove(ContainerId id) override { return engine_.remove(std::move(id)); }
  Task<Result<ExecResult>> exec_sync(ContainerId id, std::vector<std::string> command,
                                     Duration timeout) override;
  Task<Result<>> set_limits(ContainerId id, ContainerLimits limits) override {
    return engine_.set_limits(std::move(id), limits);
  }

 private:
  Engine& engine_;
  ImageAccounts& image_accounts_;
};

}  // namespace minion::executor::docker
