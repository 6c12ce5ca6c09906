// Whether this host can run containers, and hold them to their limits.
#include "common/docker/client.h"
#include "executor/runtime/instance_lock.h"
#include "executor/runtime/probe.h"
#include "minion/doctor/checks.h"
#include "minion/doctor/wait.h"

namespace minion::doctor {

Result<docker::Info> ask_docker(const RunOptions& options) {
  const auto socket = docker::socket_path(options.executor.runtime.docker_endpoint);
  if (!socket) return fail(socket.error());
  Loop loop;
  docker::Client client(loop, *socket);
  return wait_for(loop, client.connect());
}

Findings check_runtime(std::string_view subject, const RunOptions& options,
                       const Result<docker::Info>& docker) {
  constexpr Verdict kVerdicts[] = {Verdict::kOk, Verdict::kWarning, Verdict::kError};
  const executor::RuntimeOptions& runtime = options.executor.runtime;
  const auto host = executor::survey_host(runtime, options.node().root_dir,
                                          executor::find_mesos_container_id().value_or(""));
  for (const auto& finding : executor::diagnose(runtime, host, docker)) {
    if (finding.subject != subject) continue;
    return {{kVerdicts[static_cast<std::size_t>(finding.verdict)], finding.text}};
  }
  return {{Verdict::kSkipped, "it depends on Docker"}};
}

}  // namespace minion::doctor
