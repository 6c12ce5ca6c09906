// The containers of all minions on this Docker, for the sweep.
#pragma once

#include "executor/runtime/docker/api/client.h"
#include "executor/runtime/docker/streams.h"
#include "executor/runtime/sweep.h"

namespace minion::executor::docker {

class DockerHostContainers final : public HostContainers {
 public:
  explicit DockerHostContainers(api::Client& client) : client_(client) {}

  const std::string& socket() const override { return client_.socket(); }
  Task<Result<std::vector<Entry>>> list_under_mesos() override;
  Task<Result<>> remove(ContainerId id) override;
  Streams& streams() override { return streams_; }

 private:
  api::Client& client_;
  DockerStreams streams_{client_};
};

}  // namespace minion::executor::docker
