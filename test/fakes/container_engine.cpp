#include "test/fakes/container_engine.h"

namespace minion::fakes {

using State = Container::State;

void ContainerEngine::exit(const ContainerId& id, int exit_code) {
  const auto found = containers_.find(id);
  if (found == containers_.end() || found->second.state != State::kRunning) return;
  Container& container = found->second;
  container.state = State::kExited;
  container.exit_code = exit_code;
  container.finished = timeline_.wall();
  container.ip.clear();
  on_event(container, Event::kExited);
  announce(container.identity.pod_uid);
}

void ContainerEngine::hang(Duration time) {
  silent_until_ = std::max(silent_until_, timeline_.now() + time);
  announce({});
  timeline_.at(silent_until_, [this] { announce({}); });
}

void ContainerEngine::clear() {
  ++generation_;
  containers_.clear();
}

Task<ContainerId> ContainerEngine::create(executor::ContainerIdentity identity,
                                          executor::ContainerLimits limits) {
  const auto id = std::make_shared<ContainerId>();
  auto creating = perform(time_for(Operation::kCreate), [this, id, identity, limits] {
    for (const auto& [other_id, other] : containers_) {
      const executor::ContainerIdentity& taken = other.identity;
      if (taken.pod_uid == identity.pod_uid && taken.name == identity.name &&
          taken.attempt == identity.attempt) {
        *id = other_id;
        return;
      }
    }
    *id = ContainerId(fmt::format("{}.{}.{}", identity.pod_name, identity.name, ++made_));
    containers_[*id] = {
        .id = *id, .identity = identity, .created = timeline_.wall(), .limits = limits};
    announce(identity.pod_uid);
  });
  co_await creating;
  co_return *id;
}

Task<Result<>> ContainerEngine::start(ContainerId id) {
  const auto outcome = std::make_shared<Result<>>();
  auto starting =
      perform(time_for(Operation::kStart), [this, id, outcome] { *outcome = start_now(id); });
  co_await starting;
  co_return *outcome;
}

Result<> ContainerEngine::start_now(const ContainerId& id) {
  const auto found = containers_.find(id);
  if (found == containers_.end()) return fail("there is no container {}", id);
  Container& container = found->second;
  if (container.state != State::kCreated) return {};
  if (container.identity.is_sandbox()) {
    container.ip = "172.17.0.2";
  } else if (const auto sandbox = containers_.find(container.identity.sandbox);
             sandbox == containers_.end() || sandbox->second.state != State::kRunning) {
    return fail("the pod's sandbox has ended");
  }
  container.state = State::kRunning;
  container.started = timeline_.wall();
  on_event(container, Event::kStarted);
  announce(container.identity.pod_uid);
  return {};
}

std::optional<Duration> ContainerEngine::time_to_obey() {
  if (containers_ignore_signals) return std::nullopt;
  return 10ms;
}

Task<> ContainerEngine::stop(ContainerId id, Duration grace) {
  on_ending(id);
  const std::optional<Duration> time = time_to_obey();
  const bool obeys = time && *time <= grace;
  return perform(obeys ? *time : grace, [this, id, obeys] { exit(id, obeys ? 0 : 137); });
}

Task<> ContainerEngine::remove(ContainerId id) {
  return perform(time_for(Operation::kRemove), [this, id] {
    on_ending(id);
    const auto gone = containers_.extract(id);
    if (!gone) return;
    on_event(gone.mapped(), Event::kRemoved);
    announce(gone.mapped().identity.pod_uid);
  });
}

Task<Result<>> ContainerEngine::set_limits(ContainerId id, executor::ContainerLimits limits) {
  const auto outcome = std::make_shared<Result<>>();
  auto setting =
      perform(10ms, [this, id, limits, outcome] { *outcome = set_limits_now(id, limits); });
  co_await setting;
  co_return *outcome;
}

Result<> ContainerEngine::set_limits_now(const ContainerId& id,
                                         const executor::ContainerLimits& limits) {
  using enum executor::RuntimeError;
  const auto found = containers_.find(id);
  if (found == containers_.end()) return fail(Error{"the container is gone", code_of(kNotFound)});
  Container& container = found->second;
  const auto used = usage.find(container.identity.pod_uid);
  const Bytes no_limit(INT64_MAX);
  const Bytes wanted = limits.memory.value_or(no_limit);
  if (container.state == State::kRunning && used != usage.end() &&
      wanted < std::min(used->second.working_set, container.limits.memory.value_or(no_limit))) {
    return fail("the memory limit is below the memory in use");
  }
  container.limits = limits;
  resized.push_back(container.identity.name);
  announce(container.identity.pod_uid);
  return {};
}

void ContainerEngine::schedule(Duration time, Callback change) {
  timeline_.after(time, [this, generation = generation_, change = std::move(change)] {
    if (generation != generation_) return;
    answers() ? change() : schedule(silent_until_ - timeline_.now() + 1ms, change);
  });
}

Task<> ContainerEngine::perform(Duration time, Callback change) {
  const auto done = std::make_shared<Wakeup>();
  schedule(time, [done, change = std::move(change)] {
    change();
    done->notify();
  });
  co_await done->wait();
}

void ContainerEngine::announce(const kube::Uid& pod) {
  if (on_change) on_change(pod);
}

}  // namespace minion::fakes
