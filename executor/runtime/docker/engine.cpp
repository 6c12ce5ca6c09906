#include "executor/runtime/docker/engine.h"

#include "common/base/strings.h"
#include "executor/runtime/processes.h"

namespace minion::executor::docker {
namespace {

// Docker fails to start a container whose score the host does not let it lower. The executor's own
// score shows what the host allows, and no pod should outlast the executor anyway.
int least_oom_score_adj() {
  const std::string own = read_file("/proc/self/oom_score_adj").value_or("");
  return std::min(0, static_cast<int>(parse_integer(trim(own)).value_or(0)));
}

}  // namespace

Engine::Engine(Loop& event_loop, std::string socket, Owner owner, int pod_max_pids,
               std::function<void(const kube::Uid&)> on_change)
    : loop(event_loop),
      host{.owner = std::move(owner), .least_oom_score_adj = least_oom_score_adj()},
      client(loop, std::move(socket)),
      containment(loop, host.owner.instance, pod_max_pids,
                  [this](const kube::Uid& pod) { return cache.records_of(pod); }),
      cache(client, host.owner.instance,
            {.inspected =
                 [this](ContainerRecord& record) {
                   containment.observe(record);
                   logs.follow(record);
                 },
             .removed =
                 [this](const ContainerRecord& record) {
                   containment.forget(record, cache.index().pods().empty());
                   logs.forget(record.container.id);
                 },
             .changed = std::move(on_change)}) {}

Result<> Engine::check_ready() const {
  if (state == Runtime::State::kReady) return {};
  return fail("containers cannot be made yet: {}", warning.problem());
}

Task<Result<ContainerId>> Engine::create(ContainerIdentity identity, api::CreateRequest request) {
  const std::string name = container_name(host.owner.instance, identity);
  auto created = co_await client.create(name, std::move(request));
  // A conflict means that an earlier call has made it. Docker reserves the name some time before
  // the container can be inspected.
  for (Duration pause = 20ms;
       !created && created.error().is(api::Refusal::kConflict) && pause < 10s; pause *= 2) {
    const auto first = co_await client.inspect(name);
    if (!first) co_return fail(first.error());
    if (*first) {
      created = (*first)->id;
    } else {
      co_await sleep(loop, pause);
    }
  }
  if (!created) co_return fail(created.error());

  const ContainerId id(*created);
  const auto refreshed = co_await cache.refresh(id);
  if (!refreshed) co_return fail(refreshed.error());
  if (cache.find(id) == nullptr) co_return fail("the container {} is gone, or not ours", name);
  co_return id;
}

Task<Result<>> Engine::start(ContainerId id) {
  const ContainerRecord* record = cache.find(id);
  if (record == nullptr) co_return fail("there is no container {}", id);
  // Docker would run an exited container a second time.
  if (record->container.state != Container::State::kCreated) co_return Result<>();
  auto started = containment.prepare(*record);
  if (started) started = co_await client.start(id.str());
  co_return co_await then_refresh(id, started);
}

Task<Result<>> Engine::stop(ContainerId id, std::chrono::seconds grace) {
  Timer end_of_grace(loop);
  end_of_grace.after(grace, [this, id] { kill_if_out_of_reach(id); });
  const auto stopped = co_await client.stop(id.str(), grace);
  co_return co_await then_refresh(id, stopped);
}

Task<Result<>> Engine::remove(ContainerId id) {
  kill_if_out_of_reach(id);
  co_await logs.finish(id);
  const auto removed = co_await client.remove(id.str());
  co_return co_await then_refresh(id, removed);
}

Task<Result<>> Engine::set_limits(ContainerId id, ContainerLimits limits) {
  const Error gone{"the container is gone", code_of(RuntimeError::kNotFound)};
  const ContainerRecord* record = cache.find(id);
  if (record == nullptr) co_return fail(gone);
  if (auto room = containment.check_room(*record, limits); !room) co_return room;

  const auto uncontained = containment.left_to_the_runtime(*record, limits);
  for (const auto& each : uncontained) {
    const auto updated = co_await client.update(each.first.str(), resources_of(each.second));
    if (!updated) co_return updated;
  }
  record = cache.find(id);
  if (record == nullptr) co_return fail(gone);
  const auto changed = containment.set_limits(*record, limits);
  co_return co_await then_refresh(id, changed);
}

void Engine::kill_if_out_of_reach(const ContainerId& id) const {
  if (const ContainerRecord* record = cache.find(id)) containment.kill_if_out_of_reach(*record);
}

bool Engine::holds(const ContainerId& id, pid_t pid) const {
  const ContainerRecord* record = cache.find(id);
  return record != nullptr &&
         (runs_in(pid, containment.cgroup_of(*record)) || runs_in(pid, record->scope));
}

Task<Result<>> Engine::then_refresh(ContainerId id, Result<> outcome) {
  const auto refreshed = co_await cache.refresh(id);
  if (!outcome) co_return outcome;
  co_return refreshed;
}

}  // namespace minion::executor::docker
