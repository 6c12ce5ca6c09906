#include "executor/lifecycle/steps.h"

#include <algorithm>

#include "executor/lifecycle/verdicts.h"

namespace minion::executor {
namespace {

class Planner {
 public:
  explicit Planner(const PodFacts& facts) : facts_(facts), history_(facts) {}

  Steps plan() {
    remove_leftovers();
    if (decide_outcome(facts_, history_)) {
      wind_down();
      return steps_;
    }
    if (const auto deadline = active_deadline(facts_)) look_again_at(*deadline);
    if (history_.has_sandbox()) {
      run_containers();
    } else if (!stop_members() && !is_refused(facts_)) {
      start_infra();
    }
    return steps_;
  }

 private:
  // Two attempts of each container are kept: the latest, and the one before for its logs.
  void remove_leftovers() {
    for (const Container& container : facts_.containers) {
      const ContainerIdentity& identity = container.identity;
      const auto newer =
          std::count_if(facts_.containers.begin(), facts_.containers.end(), [&](const auto& other) {
            return other.identity.name == identity.name &&
                   other.identity.attempt > identity.attempt;
          });
      const bool cannot_start = container.state == Container::State::kCreated &&
                                !identity.is_infra() &&
                                !(history_.has_sandbox() && identity.infra == history_.infra->id);
      if (cannot_start || newer >= (identity.is_infra() ? 1 : 2)) remove(container);
    }
  }

  void wind_down() {
    for (const Container& container : facts_.containers) {
      if (container.state == Container::State::kCreated) remove(container);
    }
    if (!stop_members() && history_.infra != nullptr) remove(*history_.infra);
  }

  // Says whether any still runs.
  bool stop_members() {
    for (const Container& container : facts_.containers) {
      const kube::Container* spec = facts_.pod.spec.find_container(container.identity.name);
      if (container.state == Container::State::kRunning && !container.identity.is_infra() &&
          (spec == nullptr || spec->role != kube::Container::Role::kSidecar)) {
        stop(container.id, container.identity.name);
      }
    }
    const bool late = facts_.halt && facts_.now >= facts_.halt->deadline;
    for (auto it = history_.containers.rbegin(); it != history_.containers.rend(); ++it) {
      if (it->is(kube::Container::Role::kSidecar) && it->running() &&
          (late || steps_.stop.empty())) {
        stop(it->latest->id, it->spec->name);
      }
    }
    if (facts_.halt && !late && !steps_.stop.empty()) look_again_at(facts_.halt->deadline);
    return !steps_.stop.empty();
  }

  void start_infra() {
    const Container* last = history_.infra;
    if (last != nullptr && last->state == Container::State::kCreated) {
      start({last->identity, last->id});
    } else {
      start({identity_of(kInfraName, last != nullptr ? last->identity.attempt + 1 : 0)});
    }
  }

  void run_containers() {
    const std::vector<const History*> pending = pending_initialisation(history_);
    for (const History& container : history_.containers) {
      const bool awaited = !pending.empty() && pending.front() == &container;
      if (awaited || !container.is(kube::Container::Role::kInit)) run(container);
      if (awaited) break;
    }
  }

  void run(const History& container) {
    const std::optional<Run>& last = container.latest;
    if (container.running()) {
      const bool outdated =
          last->image != container.spec->image && !container.is(kube::Container::Role::kInit);
      if (outdated || !last->in_sandbox) stop(last->id, container.spec->name);
      return;
    }
    if (container.unstarted != nullptr) {
      if (!is_removed(*container.unstarted)) {
        start({container.unstarted->identity, container.unstarted->id});
      }
      return;
    }
    const std::optional<Restart> restart = decide_restart(facts_, container);
    // An init container that succeeded is due only because the sandbox is new.
    if (last && !restart && !container.is(kube::Container::Role::kInit)) return;
    if (restart && restart->at > facts_.now) return look_again_at(restart->at);

    ContainerIdentity identity = identity_of(container.spec->name, last ? last->attempt + 1 : 0);
    identity.crashes = restart ? restart->crashes : 0;
    identity.infra = history_.infra->id;
    identity.image = container.spec->image;
    start({identity});
  }

  ContainerIdentity identity_of(std::string_view name, int attempt) const {
    return {.pod_uid = facts_.pod.meta.uid,
            .pod_namespace = facts_.pod.meta.ns,
            .pod_name = facts_.pod.meta.name,
            .name = std::string(name),
            .attempt = attempt,
            .grace = facts_.pod.spec.termination_grace,
            .is_static = facts_.is_static};
  }

  void start(Steps::Start step) {
    const auto obstacle = facts_.obstacles.find(step.identity.name);
    if (obstacle != facts_.obstacles.end() && obstacle->second.retry_at > facts_.now) {
      look_again_at(obstacle->second.retry_at);
    } else if (!steps_.start) {
      steps_.start = std::move(step);
    }
  }

  void stop(const ContainerId& id, const std::string& name) {
    const Duration grace =
        facts_.halt ? facts_.halt->deadline - facts_.now : facts_.pod.spec.termination_grace;
    steps_.stop.push_back({id, name, std::max<Duration>(grace, 0s)});
  }

  bool is_removed(const Container& container) const {
    return std::count(steps_.remove.begin(), steps_.remove.end(), container.id) > 0;
  }

  void remove(const Container& container) {
    if (!is_removed(container)) steps_.remove.push_back(container.id);
  }

  void look_again_at(WallTime time) {
    steps_.look_again = std::min(steps_.look_again.value_or(time), time);
  }

  const PodFacts& facts_;
  const PodHistory history_;
  Steps steps_;
};

}  // namespace

Steps next_steps(const PodFacts& facts) {
  return Planner(facts).plan();
}

}  // namespace minion::executor
