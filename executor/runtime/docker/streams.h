// Logs, exec and attach in Docker.
#pragma once

#include "executor/runtime/docker/api/client.h"
#include "executor/runtime/streams.h"

namespace minion::executor::docker {

// The client must outlive this, and what this returns.
class DockerStreams final : public Streams {
 public:
  explicit DockerStreams(api::Client& client) : client_(client) {}

  Task<Result<std::unique_ptr<LogReader>>> logs(ContainerId id, LogQuery query, bool tty) override;
  Task<Result<std::unique_ptr<LogReader>>> whole_log(ContainerId id) override;
  Task<Result<std::unique_ptr<Process>>> exec(ContainerId id, std::vector<std::string> command,
                                              StdioOptions stdio) override;
  Task<Result<std::unique_ptr<Process>>> attach(ContainerId id, StdioOptions stdio) override;

 private:
  api::Client& client_;
};

}  // namespace minion::executor::docker
