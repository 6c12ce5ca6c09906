// This minion's containers: Docker, with each container held in the executor's cgroup.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/flags.h"
#include "common/base/task.h"
#include "common/contract/report.h"
#include "common/docker/credentials.h"
#include "executor/runtime/container.h"
#include "executor/runtime/instance.h"

namespace minion::docker {
class Streams;
}  // namespace minion::docker

namespace minion::executor {

struct RuntimeOptions {
  std::string docker_endpoint = "unix:///var/run/docker.sock";
  std::string cgroup_root;
  std::string mesos_cgroup_prefix = "mesos";
  bool contain_pod_resources = true;
};

void add_flags(FlagSet& flags, RuntimeOptions& options);

class Runtime {
 public:
  enum class State {
    kStarting,
    kReady,        // containers() is complete, and follows Docker.
    kUnavailable,  // Docker is away. It is tried again, and containers() may be stale.
    kUnfit,        // No pod can run until the host or the configuration is mended.
  };

  struct Handlers {
    Callback state_changed;
    std::function<void(const kube::Uid& pod)> containers_changed;
  };

  // Takes the instance's lock, so it fails while another executor has the same root directory.
  static Result<std::unique_ptr<Runtime>> open(Loop& loop, RuntimeOptions options,
                                               std::string root_dir, std::string runtime_dir,
                                               Handlers handlers);
  virtual ~Runtime() = default;

  virtual const Instance& instance() const = 0;
  virtual const std::string& socket() const = 0;  // Docker's.
  virtual State state() const = 0;
  virtual std::string problem() const = 0;  // With its remedy. Empty when ready.
  virtual std::string version() const = 0;  // "docker://20.10.24"

  virtual contract::RuntimeReport report() const = 0;

  // What there is. A call below has changed these by the time that it ends, even if it failed.
  virtual std::vector<kube::Uid> pods() const = 0;
  virtual std::vector<Container> containers(const kube::Uid& pod) const = 0;
  // Docker does not answer about one of the pod's containers, so containers() may be wrong.
  virtual bool in_doubt(const kube::Uid& pod) const = 0;

  struct Location {
    pid_t pid = 0;       // In Docker's PID namespace.
    std::string cgroup;  // Empty if it cannot be told.
  };
  virtual Location locate(const ContainerId& running) const = 0;
  virtual docker::Streams streams() = 0;

  // Each of these may be cancelled, or the process killed, at any point, and then be called again.
  virtual Task<Result<std::optional<Image>>> find_image(std::string name) = 0;
  virtual Task<Result<>> pull_image(std::string name, docker::Credential credential) = 0;
  virtual Task<Result<ContainerId>> create(ContainerPlan plan) = 0;
  virtual Task<Result<>> start(ContainerId id) = 0;
  virtual Task<Result<>> stop(ContainerId id, Duration grace) = 0;  // Ends once it has exited.
  virtual Task<Result<>> remove(ContainerId id) = 0;                // Kills it, if it runs.

  virtual Task<Result<CommandEnd>> run(ContainerId id, std::vector<std::string> command,
                                       Duration timeout) = 0;
  virtual Task<Result<std::string>> log_tail(ContainerId id, bool tty, int lines,
                                             std::size_t bytes) = 0;
};

}  // namespace minion::executor
