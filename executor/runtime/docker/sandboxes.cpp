#include "executor/runtime/docker/sandboxes.h"

#include "executor/runtime/docker/networks.h"

namespace minion::executor::docker {

Task<SandboxResult> DockerSandboxes::run(SandboxConfig config) {
  const auto started = co_await create_and_start(config);
  if (started) co_return SandboxResult();
  const SandboxError error{started.error(),
                           find_port_in_use(started.error().message, config.ports)};
  co_return tl::unexpected(error);
}

Task<Result<>> DockerSandboxes::create_and_start(SandboxConfig config) {
  if (auto ready = engine_.check_ready(); !ready) co_return ready;
  if (!config.network.empty()) {
    const Result<> announced = co_await announce_network(engine_, config.network);
    if (!announced) co_return fail(announced.error(), "--pod-network={}", config.network);
  }
  const Arrangement arrangement = engine_.containment.arrange(engine_.host.cgroup_plan, config);
  const api::CreateRequest request = sandbox_request(config, engine_.host, arrangement);
  auto created = co_await engine_.create(config.identity, request);
  if (!created && created.error().is(api::Refusal::kNotFound)) {
    const auto provided = co_await pause_image_.provide();
    if (!provided) co_return provided;
    created = co_await engine_.create(config.identity, request);
  }
  if (!created) co_return fail(created.error());
  co_return co_await engine_.start(*created);
}

Task<Result<>> DockerSandboxes::remove(ContainerId id) {
  const Duration wait = engine_.containment.time_until_oom_victims_go(engine_.host.cgroup_plan);
  if (wait > 0s) {
    engine_.kill_if_out_of_reach(id);
    co_await sleep(engine_.loop, wait);
  }
  co_return co_await engine_.remove(id);
}

std::optional<int> find_port_in_use(std::string_view message,
                                    const std::vector<kube::ContainerPort>& ports) {
  constexpr auto kAbsent = std::string_view::npos;
  if (message.find("port is already allocated") == kAbsent &&
      message.find("address already in use") == kAbsent) {
    return std::nullopt;
  }
  // The message may go on to name the container's port, which can equal another host port.
  std::optional<int> first;
  std::size_t first_position = kAbsent;
  for (const kube::ContainerPort& port : ports) {
    for (const char after : {' ', ':', '/'}) {
      const std::size_t position = message.find(fmt::format(":{}{}", port.host_port, after));
      if (position >= first_position) continue;
      first = port.host_port;
      first_position = position;
    }
  }
  return first;
}

}  // namespace minion::executor::docker
