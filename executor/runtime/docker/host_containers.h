// The containers of all minions on this Docker, for the sweep.
#pragma once

#include "executor/runtime/docker/engine.h"
#include "executor/runtime/sweep.h"

namespace minion::executor::docker {

class DockerHostContainers final : public HostContainers {
 public:
  explicit DockerHostContainers(Engine& engine) : client_(engine.client), logs_(engine.logs) {}

  const std::string& socket() const override { return client_.socket(); }
  Task<Result<std::vector<Entry>>> list_under_mesos() override;
  Task<Result<>> remove(ContainerId id) override;
  Task<> finish_log(Entry container) override;

 private:
  api::Client& client_;
  LogCopier& logs_;
};

}  // namespace minion::executor::docker
