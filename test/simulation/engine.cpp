#include "engine.h"

#include "promises.h"

namespace minion::simulation {

void Engine::restart(Duration time) {
  hang(time);
  for (const auto& [id, container] : containers()) {
    cluster_.promises.allow_failure(container.identity.pod_uid);
    exit(id, 137);
  }
}

void Engine::crash_a_container() {
  if (containers().empty()) return;
  const Container& victim = world_.pick(containers()).second;
  cluster_.promises.allow_failure(victim.identity.pod_uid);
  exit(victim.id, 1);
}

Duration Engine::time_for(Operation operation) {
  return operation == Operation::kStart ? world_.between(50ms, 600ms) : world_.between(10ms, 200ms);
}

std::optional<Duration> Engine::time_to_obey() {
  if (world_.one_in(3)) return std::nullopt;
  return world_.between(0s, 1s);
}

void Engine::on_event(const Container& container, Event event) {
  cluster_.promises.note_change();
  if (event == Event::kRemoved) return world_.note("engine on {}: {} is gone", host_, container.id);
  if (event == Event::kExited) {
    return world_.note("engine on {}: {} exits with {}", host_, container.id, container.exit_code);
  }
  world_.note("engine on {}: {} starts", host_, container.id);
  cluster_.promises.started(container);
  if (container.identity.pod_name.starts_with("job") && !container.identity.is_sandbox()) {
    schedule(world_.between(0s, 30s), [this, id = container.id] { exit(id, 0); });
  }
}

void Engine::on_ending(const ContainerId& id) {
  cluster_.promises.stopping(containers(), id);
}

}  // namespace minion::simulation
