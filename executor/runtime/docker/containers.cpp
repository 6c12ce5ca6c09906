#include "executor/runtime/docker/containers.h"

#include "executor/runtime/docker/exec_processes.h"

namespace minion::executor::docker {

Task<Result<ContainerId>> DockerContainers::create(ContainerConfig config) {
  if (const auto ready = engine_.check_ready(); !ready) co_return fail(ready.error());

  const auto image = co_await engine_.client.find_image(config.image_id);
  if (!image) co_return fail(image.error());
  if (!*image) co_return fail("the image {} is no longer here", config.identity.image);
  const std::string user = user_of(config.security, **image);
  const auto account = co_await image_accounts_.find(config.image_id, user);
  ContainerSettings settings{.selinux = engine_.info.has_selinux};
  if (account) {
    settings.user = with_groups(*account, config.supplemental_groups, config.strict_groups);
  } else if (config.strict_groups || user.find(':') != std::string::npos) {
    // In any other case Docker finds the same groups, and only the status lacks the user.
    co_return fail(account.error(), "reading the user of {}", config.identity.image);
  }
  if (const ContainerRecord* sandbox = engine_.cache.find(config.identity.sandbox)) {
    settings.runtime = sandbox->container.runtime_handler;
  }

  const auto arrangement = engine_.containment.arrange(engine_.host.cgroup_plan, config);
  if (!arrangement) co_return fail(arrangement.error());
  auto request = container_request(config, engine_.host, *arrangement, **image, settings);
  if (!request) co_return fail(request.error());
  co_return co_await engine_.create(config.identity, std::move(*request));
}

Task<Result<>> DockerContainers::start(ContainerId id) {
  // When a sandbox ends, the exit of one of its containers can be seen first. Docker would refuse
  // to start the next attempt, and that would count as a crash.
  if (const ContainerRecord* record = engine_.cache.find(id);
      record != nullptr && record->container.identity.attempt > 0) {
    const ContainerId sandbox = record->container.identity.sandbox;
    const auto refreshed = co_await engine_.cache.refresh(sandbox);
    if (!refreshed) co_return refreshed;
    const ContainerRecord* found = engine_.cache.find(sandbox);
    if (found == nullptr || found->container.state != Container::State::kRunning) {
      co_return fail("the pod's sandbox has ended");
    }
  }
  co_return co_await engine_.start(id);
}

Task<Result<>> DockerContainers::stop(ContainerId id, Duration grace) {
  grace = std::clamp<Duration>(grace, 0s, kLongestGrace);
  return engine_.stop(std::move(id), std::chrono::ceil<std::chrono::seconds>(grace));
}

Task<Result<ExecResult>> DockerContainers::exec_sync(ContainerId id,
                                                     std::vector<std::string> command,
                                                     Duration timeout) {
  const auto ran = co_await engine_.client.run(id.str(), command, timeout);
  if (!ran) co_return fail(ran.error());
  const Containment& containment = engine_.containment;
  if (const ContainerRecord* record = engine_.cache.find(id);
      record != nullptr && ran->pid > 0 && containment.tree()) {
    auto ending =
        end_exec(engine_.loop, *containment.tree(), id, containment.cgroup_of(*record), ran->pid);
    co_await ending;
  }
  co_return ExecResult{ran->exit_code, ran->output};
}

}  // namespace minion::executor::docker
