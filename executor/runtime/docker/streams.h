// Logs, exec and attach in Docker.
#pragma once

#include <functional>

#include "executor/runtime/docker/api/client.h"
#include "executor/runtime/streams.h"

namespace minion::executor::docker {

// The client must outlive this, and what this returns.
class DockerStreams final : public Streams {
 public:
  // Whether a process is one of the container's. Without it no command is hung up on.
  using Holds = std::function<bool(const ContainerId&, pid_t)>;

  explicit DockerStreams(api::Client& client, Holds holds = nullptr)
      : client_(client), holds_(std::move(holds)) {}

  Task<Result<std::unique_ptr<LogReader>>> logs(ContainerId id, LogQuery query, bool tty) override;
  Task<Result<std::unique_ptr<Process>>> exec(ContainerId id, std::vector<std::string> command,
                                              StdioOptions stdio) override;
  Task<Result<std::unique_ptr<Process>>> attach(ContainerId id, StdioOptions stdio) override;

 private:
  api::Client& client_;
  Holds holds_;
};

}  // namespace minion::executor::docker
