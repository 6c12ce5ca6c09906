#include "executor/pods/lifecycle/steps.h"

#include <algorithm>

#include "executor/pods/lifecycle/restart_policy.h"

namespace minion::executor {
namespace {

class Planner {
 public:
  explicit Planner(const PodFacts& facts) : facts_(facts), history_(facts) {}

  Steps plan() {
    remove_leftovers();
    if (decide_outcome(facts_, history_)) {
      steps_.ending = true;
      wind_down();
      return steps_;
    }
    if (const auto deadline = active_deadline(facts_)) sync_again_at(*deadline);
    steps_.resizing = is_resizing(facts_, history_);
    if (history_.has_sandbox()) {
      steps_.resize = next_resize_step(facts_, history_);
      run_containers();
      run_ephemeral();
    } else if (stop_containers()) {
      for (Steps::Stop& each : steps_.stop) each.lost_sandbox = true;
    } else {
      start_sandbox();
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
      const bool cannot_start =
          container.state == Container::State::kCreated && !identity.is_sandbox() &&
          !(history_.has_sandbox() && identity.sandbox == history_.sandbox->id);
      if (cannot_start || newer >= (identity.is_sandbox() ? 1 : 2)) remove(container);
    }
  }

  void wind_down() {
    for (const Container& container : facts_.containers) {
      if (container.state == Container::State::kCreated) remove(container);
    }
    if (!stop_containers() && history_.sandbox != nullptr) remove(*history_.sandbox);
  }

  // Returns whether any container still runs.
  bool stop_containers() {
    for (const Container& container : facts_.containers) {
      const kube::Container* spec = facts_.pod.spec.find_container(container.identity.name);
      if (container.state == Container::State::kRunning && !container.identity.is_sandbox() &&
          (spec == nullptr || spec->role != kube::Container::Role::kSidecar)) {
        stop(container.id, container.identity.name);
      }
    }
    const bool late = facts_.stop_request && facts_.now >= facts_.stop_request->deadline;
    for (auto it = history_.containers.rbegin(); it != history_.containers.rend(); ++it) {
      if (it->is(kube::Container::Role::kSidecar) && it->running() &&
          (late || steps_.stop.empty())) {
        stop(it->latest->id, it->spec->name);
      }
    }
    if (facts_.stop_request && !late && !steps_.stop.empty())
      sync_again_at(facts_.stop_request->deadline);
    return !steps_.stop.empty();
  }

  void start_sandbox() {
    const Container* last = history_.sandbox;
    // One that runs lacks only its link. It is used again unless containers have seen it with one.
    const auto is_inside = [&](const Container& each) { return each.identity.sandbox == last->id; };
    if (last != nullptr && last->state != Container::State::kExited &&
        std::ranges::none_of(facts_.containers, is_inside)) {
      start({last->identity, last->id});
    } else {
      start({identity_of(kSandboxName, last != nullptr ? last->identity.attempt + 1 : 0)});
    }
  }

  void run_containers() {
    const std::vector<const ContainerHistory*> pending = pending_initialisation(history_);
    bool may_start = true;
    for (const ContainerHistory& container : history_.containers) {
      const bool awaited = !pending.empty() && pending.front() == &container;
      if (container.running()) {
        keep_or_stop(container);
      } else if (may_start && (awaited || !container.is(kube::Container::Role::kInit))) {
        run(container);
      }
      // People order their containers with postStart hooks, since a kubelet waits for each.
      if (awaited || (container.running() && container.latest->in_post_start)) may_start = false;
    }
  }

  void run_ephemeral() {
    for (const ContainerHistory& container : history_.ephemeral) {
      if (!container.latest) run(container);
    }
  }

  void keep_or_stop(const ContainerHistory& container) {
    const Attempt& run = *container.latest;
    const std::string& name = container.spec->name;
    if (!run.in_sandbox) {
      stop(run.id, name);
      steps_.stop.back().lost_sandbox = true;
    } else if (run.failed_check == ProbeResults::kPostStart) {
      stop(run.id, name, "FailedPostStartHook");
    } else if (run.failed_check == ProbeResults::kResize) {
      stop(run.id, name, fmt::format("Container {} resize requires restart", name));
    } else if (!run.failed_check.empty()) {
      const kube::Checks& checks = container.spec->checks;
      const auto& probe =
          run.failed_check == ProbeResults::kStartup ? checks.startup : checks.liveness;
      const bool restarts = facts_.pod.spec.restart_policy != kube::RestartPolicy::kNever ||
                            container.is(kube::Container::Role::kSidecar);
      stop(run.id, name,
           fmt::format("Container {} failed {} probe{}", name, run.failed_check,
                       restarts ? ", will be restarted" : ""));
      if (probe && probe->termination_grace) steps_.stop.back().grace = *probe->termination_grace;
    } else if (run.image != container.spec->image && !container.is(kube::Container::Role::kInit)) {
      stop(run.id, name, fmt::format("Container {} definition changed, will be restarted", name));
    }
  }

  void run(const ContainerHistory& container) {
    const std::optional<Attempt>& last = container.latest;
    if (container.unstarted != nullptr) {
      if (!is_removed(*container.unstarted)) {
        start({container.unstarted->identity, container.unstarted->id});
      }
      return;
    }
    const std::optional<Restart> restart = decide_restart(facts_, container);
    // An init container that has succeeded gets here only if the sandbox is new, and then runs
    // again.
    if (last && !restart && !container.is(kube::Container::Role::kInit)) return;
    if (restart && restart->at > facts_.now) return sync_again_at(restart->at);

    ContainerIdentity identity = identity_of(container.spec->name, last ? last->attempt + 1 : 0);
    identity.crashes = restart ? restart->crashes : 0;
    identity.sandbox = history_.sandbox->id;
    identity.image = container.spec->image;
    Steps::Start step{identity};
    for (const ContainerHistory& other : history_.containers) {
      if (other.spec->name != container.spec->target) continue;
      if (!other.running()) return;
      step.pid_target = other.latest->id;
    }
    start(std::move(step));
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
    if (!refusal_for(facts_, step.identity.name).empty()) return;
    const auto failed_start = facts_.failed_starts.find(step.identity.name);
    if (failed_start != facts_.failed_starts.end() && failed_start->second.retry_at > facts_.now) {
      sync_again_at(failed_start->second.retry_at);
    } else if (!steps_.start) {
      steps_.start = std::move(step);
    }
  }

  void stop(const ContainerId& id, const std::string& name, const std::string& message = "") {
    const Duration grace = facts_.stop_request ? facts_.stop_request->deadline - facts_.now
                                               : facts_.pod.spec.termination_grace;
    steps_.stop.push_back({id, name, std::max<Duration>(grace, 0s),
                           message.empty() ? "Stopping container " + name : message});
  }

  bool is_removed(const Container& container) const {
    return std::count(steps_.remove.begin(), steps_.remove.end(), container.id) > 0;
  }

  void remove(const Container& container) {
    if (!is_removed(container)) steps_.remove.push_back(container.id);
  }

  void sync_again_at(WallTime time) {
    steps_.sync_again = std::min(steps_.sync_again.value_or(time), time);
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
