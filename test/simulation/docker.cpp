#include "docker.h"

#include "promises.h"

namespace minion::simulation {

ContainerId Docker::id_of(const executor::ContainerIdentity& identity) {
  return ContainerId(fmt::format("{}/{}/{}", identity.pod_name, identity.name, identity.attempt));
}

void Docker::work(Duration time, Callback change, Callback done) {
  work_.after(time, [this, change = std::move(change), done = std::move(done)] {
    if (!answers()) return work(silent_until_ - world_.now() + 1ms, change, done);
    change();
    done();
  });
}

void Docker::announce(const kube::Uid& pod) {
  cluster_.promises.look_again();
  if (on_change) on_change(pod);
}

void Docker::create(const executor::ContainerIdentity& identity, Callback done) {
  const auto change = [this, identity] {
    const ContainerId id = id_of(identity);
    containers_.try_emplace(id,
                            Container{.id = id, .identity = identity, .created = world_.wall()});
    announce(identity.pod_uid);
  };
  work(world_.between(10ms, 200ms), change, std::move(done));
}

void Docker::start(const ContainerId& id, Callback done) {
  const auto change = [this, id] {
    Container* container = find_in(containers_, id);
    if (container == nullptr || container->state != Container::State::kCreated) return;
    const executor::ContainerIdentity& identity = container->identity;
    const Container* sandbox = find_in(containers_, identity.sandbox);
    if (!identity.is_sandbox() &&
        (sandbox == nullptr || sandbox->state != Container::State::kRunning)) {
      return;
    }
    world_.note("docker on {}: {} starts", host_, id);
    container->state = Container::State::kRunning;
    container->started = world_.wall();
    cluster_.promises.started(*container);
    announce(identity.pod_uid);
    if (identity.pod_name.starts_with("job") && !identity.is_sandbox()) {
      work_.after(world_.between(0s, 30s), [this, id] { end(id, 0); });
    }
  };
  work(world_.between(50ms, 600ms), change, std::move(done));
}

void Docker::stop(const ContainerId& id, Duration grace, Callback done) {
  cluster_.promises.stopping(containers_, id);
  const bool obeys = !world_.one_in(3);
  work(
      obeys ? world_.between(0s, std::min<Duration>(grace, 1s)) : grace,
      [this, id, obeys] { end(id, obeys ? 0 : 137); }, std::move(done));
}

void Docker::remove(const ContainerId& id, Callback done) {
  const auto change = [this, id] {
    cluster_.promises.stopping(containers_, id);
    if (const auto gone = containers_.extract(id)) {
      world_.note("docker on {}: {} is removed", host_, id);
      announce(gone.mapped().identity.pod_uid);
    }
  };
  work(world_.between(10ms, 200ms), change, std::move(done));
}

void Docker::end(const ContainerId& id, int exit_code) {
  Container* container = find_in(containers_, id);
  if (container == nullptr || container->state != Container::State::kRunning) return;
  world_.note("docker on {}: {} exits with {}", host_, id, exit_code);
  container->state = Container::State::kExited;
  container->exit_code = exit_code;
  container->finished = world_.wall();
  announce(container->identity.pod_uid);
}

void Docker::hang(Duration time) {
  silent_until_ = std::max(silent_until_, world_.now() + time);
  announce({});
  world_.at(silent_until_, [this] { announce({}); });
}

void Docker::restart(Duration time) {
  hang(time);
  for (const auto& [id, container] : containers_) {
    cluster_.promises.excuse(container.identity.pod_uid);
    end(id, 137);
  }
}

void Docker::crash_a_container() {
  if (containers_.empty()) return;
  const Container& victim = world_.pick(containers_).second;
  cluster_.promises.excuse(victim.identity.pod_uid);
  end(victim.id, 1);
}

void Docker::clear() {
  work_.renew();
  containers_.clear();
}

}  // namespace minion::simulation
